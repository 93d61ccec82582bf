package main

import (
	"os/exec"
	"path/filepath"
)

// rewriting judges the memory of a command that must leave the rows of a table as they are.
func (b *bench) rewriting(table string, words ...string) (string, error) {
	rewrite := side{label: "hudictl", result: ".hudi", from: table, command: func(clone string) *exec.Cmd {
		return b.hudictl(append([]string{words[0], clone}, words[1:]...)...)
	}}
	return b.compare(contest{sides: []side{rewrite}, expected: table, maxMiB: 512})
}

// builtBy returns a table of hudictl's that some command lines make.
func (b *bench) builtBy(name string, lines func(table string) [][]string) string {
	if b.prepare {
		return ""
	}
	return b.ensure(filepath.Join(b.scratch, name+".hudi"), func(table string) error {
		for _, line := range lines(table) {
			if _, err := output(b.hudictl(line...)); err != nil {
				return err
			}
		}
		return nil
	})
}

func compactLogs(b *bench) (string, error) {
	all, updates := b.all("csv"), b.updates(10)
	return b.rewriting(b.builtBy("trips-logged", func(table string) [][]string {
		return [][]string{load(table, all, "--op", "insert", "--type", "mor", "--name", "trips"), {"write", table, updates}}
	}), "compact")
}

func clusterSmallFiles(b *bench) (string, error) {
	all := b.all("csv")
	return b.rewriting(b.builtBy("trips-in-parts", func(table string) [][]string {
		return [][]string{load(table, all, "--op", "insert", "--name", "trips"),
			{"cluster", table, "--sort-by", "ts", "--max-file-size", "1MiB"}}
	}), "cluster")
}

func clusterSorted(b *bench) (string, error) {
	all := b.all("csv")
	return b.rewriting(b.builtBy("trips-unpartitioned", func(table string) [][]string {
		return [][]string{{"write", table, all, "--create", "--key", "id", "--op", "insert", "--name", "trips"}}
	}), "cluster", "--sort-by", "rider,ts")
}
