package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// keyedGrowth shows that a write's cost follows its rows.
var keyedGrowth = []workload{
	{"growth-new-keys", "stream 100 new rows a checkpoint into 100,000: bytes and files", atTwoSizes(20, streamNewRows)},
	{"growth-logs", "requests of one-row upserts into a group that has had many", atTwoSizes(90, upsertAfterMany)},
	{"growth-wide", "load 2,000 columns into 50 partitions by upsert, against insert", atTwoSizes(2000, loadWideByKey)},
}

func streamNewRows(b *bench, checkpoints int) (string, error) {
	const stored, each = 100_000, 100
	first := b.input(trips{format: "csv", count: stored, zones: 1})
	more := b.input(trips{format: "csv", count: each * checkpoints, first: stored, zones: 1})
	var lines []string
	for _, kind := range []string{"cow", "mor", "keyless"} {
		table := filepath.Join(b.scratch, fmt.Sprint("new-rows-", kind, "-", checkpoints))
		create := load(table, first, "--type", kind, "--name", "trips")
		if kind == "keyless" {
			create = []string{"write", table, first, "--create", "--partition-by", "city", "--name", "trips"}
		}
		if _, err := output(b.hudictl(create...)); err != nil {
			return "", err
		}
		before := bytesUnder(table)
		if _, err := output(b.hudictl("stream", table, more, "--checkpoint-rows", strconv.Itoa(each))); err != nil {
			return "", err
		}
		files, err := b.liveFiles(table)
		if err := cmp.Or(err, hasRows(b.hudictl("collect", table, "--count"), stored+each*checkpoints)); err != nil {
			return "", err
		}
		growth := float64(bytesUnder(table)-before) / float64(bytesUnder(more))
		lines = append(lines, fmt.Sprintf("%d checkpoints, %s: grew by %.1f times the input%s; %d files%s", checkpoints,
			kind, growth, verdict(growth, 20), files, verdict(files, 2+int(2*math.Sqrt(float64(checkpoints))))))
	}
	return strings.Join(lines, "\n  "), nil
}

func bytesUnder(path string) (size int64) {
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}

func (b *bench) liveFiles(table string) (int, error) {
	listed, err := output(b.hudictl("files", table, "--json"))
	return strings.Count(listed, `"file_id"`), err
}

// upsertAfterMany takes the dearest of enough upserts that one of them compacts.
func upsertAfterMany(b *bench, upserts int) (string, error) {
	const measured = 17
	table := filepath.Join(b.scratch, fmt.Sprint("logs-", upserts))
	loading := load(table, b.input(trips{format: "csv", count: 1000, zones: 1}), "--type", "mor", "--name", "trips")
	updates := b.input(trips{format: "csv", count: upserts, round: 1, zones: 1})
	for _, args := range [][]string{loading, {"stream", table, updates, "--checkpoint-rows", "1"}} {
		if _, err := output(b.hudictl(args...)); err != nil {
			return "", err
		}
	}
	least, most := math.MaxInt, 0
	for range measured {
		var taken cost
		one := b.input(trips{format: "csv", count: 1, round: 2, zones: 1})
		if err := taken.add(b.hudictl("write", table, one, "-v")); err != nil {
			return "", err
		}
		least, most = min(least, taken.requests), max(most, taken.requests)
	}
	return fmt.Sprintf("after %d upserts: %d to %d requests%s", upserts, least, most, verdict(most, 200)),
		hasRows(b.hudictl("collect", table, "--count"), 1000)
}

func loadWideByKey(b *bench, rows int) (string, error) {
	input := b.ensure(filepath.Join(b.dir, fmt.Sprint("columns-", rows, ".csv")), func(path string) error {
		return writeWideRows(path, rows)
	})
	var taken [2]cost
	for i, op := range []string{"upsert", "insert"} {
		table := filepath.Join(b.scratch, fmt.Sprint("wide_", op, "_", rows))
		err := taken[i].add(b.hudictl("write", table, input, "--create", "--key", "id", "--partition-by", "p", "--op", op))
		if err := cmp.Or(err, hasRows(b.hudictl("collect", table, "--count"), rows)); err != nil {
			return "", err
		}
	}
	ratio := taken[0].cpu.Seconds() / taken[1].cpu.Seconds()
	return fmt.Sprintf("%d rows: %.2f s of processor time and %d MiB, against %.2f s and %d MiB; ratio %.2f%s", rows,
		taken[0].cpu.Seconds(), taken[0].peak>>20, taken[1].cpu.Seconds(), taken[1].peak>>20, ratio, verdict(ratio, 2)), nil
}

// writeWideRows gives each partition a row in turn. A quarter of the columns are text.
func writeWideRows(path string, rows int) error {
	const width, partitions = 2000, 50
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	text := bufio.NewWriter(file)
	fmt.Fprint(text, "id,p")
	for column := 2; column < width; column++ {
		fmt.Fprintf(text, ",c%d", column)
	}
	random := rand.New(rand.NewPCG(1, 0))
	for row := range rows {
		fmt.Fprintf(text, "\n%d,%d", row, row%partitions)
		for column := 2; column < width; column++ {
			cell := append(text.AvailableBuffer(), ',')
			if column%4 == 0 {
				cell = append(cell, 'v')
			}
			_, _ = text.Write(strconv.AppendInt(cell, random.Int64N(1000), 10)) // Flush repeats the error
		}
	}
	fmt.Fprintln(text)
	return errors.Join(text.Flush(), file.Close())
}
