package main

import (
	"fmt"
	"path/filepath"
	"strconv"
)

// wide returns a file of readings, a tenth as many as the trips. It keeps a gain on the trips from being special to
// them.
func (b *bench) wide(format string) string {
	return b.ensure(filepath.Join(b.dir, fmt.Sprint("readings-", b.rows/10, ".", format)), func(path string) error {
		_, err := output(b.peer("make_readings", strconv.Itoa(b.rows/10), path))
		return err
	})
}

func loadWide(format string) func(*bench) (string, error) {
	return func(b *bench) (string, error) {
		input := b.wide(format)
		sides := []side{b.loading("hudictl", input, "insert"), b.peerJob("DuckDB", "duckdb_load", input, ".hive")}
		return b.compare(contest{sides: sides, maxMiB: 512})
	}
}

func collectWide(b *bench) (string, error) {
	input := b.wide("csv")
	theirs := b.peerJob("DuckDB", "duckdb_export", b.peerTableOf("duckdb_readings", "duckdb_load", input), ".csv")
	return b.compare(contest{sides: []side{b.collecting(b.tableOf(input, "cow"), "csv"), theirs}, maxMiB: 512})
}
