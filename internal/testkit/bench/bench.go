package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hudictl/hudictl/internal/testkit/interop"
)

//go:embed peers.py
var peersProgram string

// buildTags are those that the README installs with. They leave out parts of libraries that only slow the start.
const buildTags = "disable_grpc_modules,urfave_cli_no_docs"

// bench makes what workloads need. Inputs and the peers' tables are kept between runs; hudictl's are made anew.
type bench struct {
	ctx         context.Context
	rows, runs  int
	dir, binary string
	prepare     bool
	slowRuns    int
	chart       string
	trace       bool

	scratch string
	err     error    // the first failure to make something for the present workload
	last    *outcome // of the present workload's last contest
}

func (b *bench) open() (err error) {
	if b.dir, err = filepath.Abs(filepath.Join(b.dir, strconv.Itoa(b.rows))); err != nil {
		return err
	}
	if err := os.MkdirAll(b.dir, 0o777); err != nil {
		return err
	}
	if b.scratch, err = os.MkdirTemp(b.dir, "scratch-"); err != nil || b.prepare || b.binary != "" {
		return err
	}
	b.binary = filepath.Join(b.scratch, "hudictl")
	source, err := output(exec.CommandContext(b.ctx, "go", "list", "-f", "{{.Dir}}",
		"github.com/hudictl/hudictl/cmd/hudictl"))
	if err != nil {
		return err
	}
	_, err = output(exec.CommandContext(b.ctx, "go", "build", "-tags", buildTags, "-pgo", filepath.Join(source, "cpu.pgo"),
		"-o", b.binary, source))
	return err
}

func (b *bench) hudictl(args ...string) *exec.Cmd {
	return exec.CommandContext(b.ctx, b.binary, args...)
}

// shell runs a script in which $0 is hudictl.
func (b *bench) shell(script string, args ...string) *exec.Cmd {
	return exec.CommandContext(b.ctx, "sh", append([]string{"-c", script, b.binary}, args...)...)
}

func (b *bench) peer(args ...string) *exec.Cmd { return interop.Python(b.ctx, peersProgram, args...) }

func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, exit.Stderr)
	}
	return strings.TrimSpace(string(out)), err
}

// ensure returns path, having called build unless it exists. A build that is cut short leaves nothing there.
func (b *bench) ensure(path string, build func(path string) error) string {
	if _, err := os.Stat(path); err == nil || b.err != nil {
		return path
	}
	log.Println("making", filepath.Base(path))
	partial := filepath.Join(b.scratch, "partial-"+filepath.Base(path))
	if b.err = build(partial); b.err == nil {
		b.err = os.Rename(partial, path)
	}
	return path
}

func (b *bench) input(t trips) string { return b.ensure(filepath.Join(b.dir, t.name()), t.write) }

// all returns every trip, as first loaded.
func (b *bench) all(format string) string { return b.input(trips{format: format, count: b.rows}) }

// updates returns new values for one trip in every so many.
func (b *bench) updates(every int) string {
	return b.input(trips{format: "csv", count: b.rows / every, gap: every - 1, round: 1})
}

// peerTable returns the trips as a job of peers.py loads them.
func (b *bench) peerTable(job string) string {
	return b.peerTableOf(job, job, b.all("csv"))
}

func (b *bench) peerTableOf(name, job, input string) string {
	return b.ensure(filepath.Join(b.dir, name), func(path string) error {
		_, err := output(b.peer(job, input, path))
		return err
	})
}

func load(table, input string, flags ...string) []string {
	return append([]string{"write", table, input, "--create", "--key", "id", "--partition-by", "city", "--order-by", "ts"},
		flags...)
}

// table returns the trips as hudictl loads them into a table of a type, cow or mor.
func (b *bench) table(kind string) string { return b.tableOf(b.all("csv"), kind) }

func (b *bench) tableOf(input, kind string) string {
	if b.prepare {
		return ""
	}
	return b.ensure(filepath.Join(b.scratch, kind+"-of-"+filepath.Base(input)+".hudi"), func(path string) error {
		_, err := output(b.hudictl(load(path, input, "--op", "insert", "--type", kind, "--name", "trips")...))
		return err
	})
}
