package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

// manyFiles returns a table in which each of some commits has put one file into each of 2,000 partitions.
func (b *bench) manyFiles(files int) string {
	const partitions = 2000
	return b.ensure(filepath.Join(b.dir, fmt.Sprint("files-", files)), func(path string) error {
		for first := 0; first < files && b.err == nil; first += partitions {
			input := b.input(trips{format: "csv", count: partitions, first: first, zones: partitions})
			if _, err := output(b.hudictl(load(path, input, "--op", "insert", "--name", "trips")...)); err != nil {
				return err
			}
		}
		return b.err
	})
}

func lookAtManyFiles(b *bench) (report string, _ error) {
	if b.prepare {
		return "", nil
	}
	for _, command := range []string{"status", "doctor"} {
		var sides []side
		for _, files := range []int{100_000, 10_000} {
			table := b.manyFiles(files)
			sides = append(sides,
				side{label: fmt.Sprint(command, " ", files), command: func(string) *exec.Cmd { return b.hudictl(command, table) }})
		}
		lines, err := b.compare(contest{sides: sides, maxRatio: 12})
		report += lines
		if err != nil {
			return report, err
		}
	}
	return report, nil
}
