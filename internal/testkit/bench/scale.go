package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/hudictl/hudictl/internal/testkit/interop"
)

// job is some work of hudictl's on a bench's trips.
type job func(b *bench) side

func loadJob(b *bench) side { return b.loading("", b.all("csv"), "insert") }

func upsertJob(b *bench) side { return b.changing(b.table("cow"), b.updates(100), "upsert") }

func collectJob(b *bench) side {
	table := b.table("cow")
	return side{command: func(string) *exec.Cmd { return b.shell(`exec "$0" collect "$1" > /dev/null`, table) }}
}

// onCores holds two cores to 1.7 times the speed of one.
func onCores(work job) func(*bench) (string, error) {
	return func(b *bench) (string, error) {
		taskset, err := exec.LookPath("taskset")
		if err != nil {
			return "", fmt.Errorf("taskset is %w", interop.ErrMissing)
		}
		var sides []side
		for _, cores := range [][2]string{{"two cores", "0,1"}, {"one core", "0"}} {
			s := work(b)
			free := s.command
			s.label, s.rows, s.command = cores[0], b.rows, func(result string) *exec.Cmd {
				return exec.CommandContext(b.ctx, taskset, append([]string{"-c", cores[1]}, free(result).Args...)...)
			}
			sides = append(sides, s)
		}
		return b.compare(contest{sides: sides, maxRatio: 0.588, maxMiB: 512})
	}
}

func tenfold(work job) func(*bench) (string, error) {
	return func(b *bench) (string, error) {
		large := *b
		large.rows *= 10
		large.dir = filepath.Join(filepath.Dir(b.dir), strconv.Itoa(large.rows))
		if err := os.MkdirAll(large.dir, 0o777); err != nil {
			return "", err
		}
		sides := []side{work(&large), work(b)}
		if large.err != nil {
			return "", large.err
		}
		for i, rows := range []int{large.rows, b.rows} {
			sides[i].label, sides[i].rows, sides[i].slow = fmt.Sprint(rows, " rows"), rows, i == 0
		}
		return b.compare(contest{sides: sides, maxRatio: 1.15, maxMiB: 512})
	}
}
