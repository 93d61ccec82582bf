package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// yearsOfWrites compares small writes with upkeep on an old table and on a young one, and counts what each holds.
func yearsOfWrites(kind, op string) func(*bench) (string, error) {
	return func(b *bench) (string, error) {
		const round = 40 // writes, which take in every kind of upkeep several times
		input := b.input(trips{format: "csv", count: 10, zones: 2})
		writing := func(table string, writes int) *exec.Cmd {
			flags := load(table, input, "--op", op, "--type", kind, "--name", "trips", "--upkeep", "--keep-commits", "10")
			return b.repeating(writes, flags...)
		}
		var sides []side
		var counts strings.Builder
		for _, before := range []int{5000, 50} {
			if b.prepare {
				return "", b.err
			}
			table := b.ensure(filepath.Join(b.scratch, fmt.Sprint("kept-up-", kind, "-", op, "-", before)),
				func(path string) error {
					_, err := output(writing(path, before-1))
					return err
				})
			files, instants, err := countHeld(table)
			if b.err != nil || err != nil {
				return "", cmp.Or(b.err, err)
			}
			fmt.Fprintf(&counts, "  before write %d: %d files in all, %d active instants\n", before, files, instants)
			sides = append(sides, side{label: fmt.Sprint("from ", before), from: table,
				command: func(table string) *exec.Cmd { return writing(table, round) }})
		}
		times, err := b.compare(contest{sides: sides, maxRatio: 1.5})
		return times + counts.String(), err
	}
}

// repeating returns a command that runs hudictl many times.
func (b *bench) repeating(times int, args ...string) *exec.Cmd {
	const script = `n=$1; shift; while [ "$n" -gt 0 ]; do "$0" "$@" || exit; n=$((n-1)); done`
	return b.shell(script, append([]string{strconv.Itoa(times)}, args...)...)
}

func countHeld(table string) (files, instants int, err error) {
	err = fs.WalkDir(os.DirFS(table), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files++
			if strings.HasSuffix(name, ".requested") {
				instants++
			}
		}
		return err
	})
	return files, instants, err
}
