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

	"github.com/hudictl/hudictl/internal/interop"
)

//go:embed peers.py
var peersProgram string

// bench makes what workloads need. Inputs and the peers' tables are kept between runs; hudictl's are made anew.
type bench struct {
	ctx         context.Context
	rows, runs  int
	dir, binary string
	prepare     bool

	scratch string
	err     error // the first failure to make something for the present workload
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
	_, err = output(exec.CommandContext(b.ctx, "go", "build", "-o", b.binary, "github.com/hudictl/hudictl/cmd/hudictl"))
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
	input := b.all("csv")
	return b.ensure(filepath.Join(b.dir, job), func(path string) error {
		_, err := output(b.peer(job, input, path))
		return err
	})
}

func load(table, input string, flags ...string) []string {
	return append([]string{"write", table, input, "--create", "--key", "id", "--partition-by", "city", "--order-by", "ts"}, flags...)
}

// table returns the trips as hudictl loads them into a table of a type, cow or mor.
func (b *bench) table(kind string) string {
	input := b.all("csv")
	if b.prepare {
		return ""
	}
	return b.ensure(filepath.Join(b.scratch, "trips-"+kind), func(path string) error {
		_, err := output(b.hudictl(load(path, input, "--op", "insert", "--type", kind, "--name", "trips")...))
		return err
	})
}

const sparkLoad = `
options = {
    "hoodie.table.name": "trips",
    "hoodie.datasource.write.table.type": "MERGE_ON_READ",
    "hoodie.datasource.write.recordkey.field": "id",
    "hoodie.datasource.write.partitionpath.field": "city",
    "hoodie.datasource.write.precombine.field": "ts",
    "hoodie.parquet.compression.codec": "snappy",
}
columns = """id string, ts timestamp, city string, rider string, driver string,
    fare double, distance_km double, passengers long, paid boolean, note string"""
for operation in "bulk_insert", "upsert":
    writer = spark.read.csv(args[operation], schema=columns, header=True).write.format("hudi").options(**options, **safe_options)
    writer.option("hoodie.datasource.write.operation", operation).mode("append").save(args["table"])
`

// sparkTable returns a merge-on-read table of Spark's, with a tenth of its rows updated in logs.
func (b *bench) sparkTable() string {
	args := map[string]string{"bulk_insert": b.all("csv"), "upsert": b.updates(10)}
	return b.ensure(filepath.Join(b.dir, "spark-mor"), func(path string) error {
		spark, err := interop.Start(b.ctx, interop.Hudi12, true)
		if err != nil {
			return err
		}
		args["table"] = path
		_, err = spark.Call(interop.Request{Op: interop.OpPython, Text: sparkLoad, Options: args})
		return errors.Join(err, spark.Close())
	})
}
