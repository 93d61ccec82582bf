package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// timelineGrowth shows that a commit's cost does not follow the table's age.
var timelineGrowth = []workload{
	{"growth-timeline", "a stream of 500 and of 5,000 appends with plain --upkeep, and 100 writes after it",
		atTwoSizes(500, appendsWithUpkeep())},
}

// appendsWithUpkeep holds the second size that it is given to the costs of the first.
func appendsWithUpkeep() func(*bench, int) (string, error) {
	const rows, writes, maxGrowth = 10, 100, 1.25
	var first cost
	return func(b *bench, commits int) (string, error) {
		table := filepath.Join(b.scratch, fmt.Sprint("appended-", commits))
		flags := []string{"--op", "insert", "--name", "trips", "--upkeep", "-v"}
		args := load(table, b.input(trips{format: "csv", count: rows * commits, zones: 1}), flags...)
		args[0] = "stream"
		var streamed, written cost
		if err := streamed.add(b.hudictl(append(args, "--checkpoint-rows", fmt.Sprint(rows))...)); err != nil {
			return "", err
		}
		active, err := activeInstants(table)
		more := b.input(trips{format: "csv", count: rows, first: rows * commits, zones: 1})
		for i := 0; i < writes && err == nil; i++ {
			var now int
			if err = written.add(b.hudictl(load(table, more, flags...)...)); err == nil {
				now, err = activeInstants(table)
			}
			active = max(active, now)
		}
		first = cmp.Or(first, written)
		growth := max(float64(written.requests)/float64(first.requests), float64(written.cpu)/float64(first.cpu))
		each := func(c cost, n int) string {
			return fmt.Sprintf("%d requests and %v", c.requests/n, (c.cpu / time.Duration(n)).Round(100*time.Microsecond))
		}
		return fmt.Sprintf("%d commits at %s each; at most %d active instants%s\n"+
			"    a write then takes %s, %.2f times the first%s",
			commits, each(streamed, commits), active, verdict(active, 99), each(written, writes), growth,
			verdict(growth, maxGrowth)), err
	}
}

func activeInstants(table string) (int, error) {
	requested, err := fs.Glob(os.DirFS(table), ".hoodie/timeline/*.requested")
	return len(requested), err
}
