package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// side is one program's way of doing a workload.
type side struct {
	label string
	// result names what the command makes. Its extension tells peers.py how to read it, but for .hudi,
	// which hudictl reads. Without one, the rows are not checked.
	result  string
	from    string // if set, the result begins as a copy of this table
	command func(result string) *exec.Cmd
	// call stands in place of a command. Only its time is known.
	call func(result string) error
	slow bool // it is run only -slow-runs times
	// rows, if set, is how many the side works on. Times are then compared row for row, and a table's rows are only
	// counted.
	rows int
}

// contest is a workload whose sides must give the same rows.
type contest struct {
	sides    []side  // the first is judged against the second
	expected string  // a file with the right rows, if one is known
	maxRatio float64 // the targets, where there are any
	maxMiB   int64
	growing  bool // each run goes on from the result of the one before
	brief    bool // the sides take well under a second, and get three times the runs
}

type sample struct {
	wall, cpu time.Duration
	peak      int64
}

// compare runs the sides in turn, so that a change in the machine's load meets them alike.
func (b *bench) compare(c contest) (string, error) {
	if b.err != nil || b.prepare {
		return "", b.err
	}
	dir, err := os.MkdirTemp(b.scratch, "results-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	samples, runs := make([][]sample, len(c.sides)), b.runs
	if c.brief {
		runs *= 3
	}
	for run := range runs {
		for i, s := range c.sides {
			own, result := runs, filepath.Join(dir, fmt.Sprint(i, s.result))
			if s.slow && b.slowRuns > 0 {
				own = min(runs, b.slowRuns)
			}
			if run >= own {
				continue
			}
			if c.growing && run > 0 {
				s.from = ""
			}
			taken, err := s.measure(result)
			if err == nil && run+1 < own && !c.growing {
				err = os.RemoveAll(result) // so that it need not be flushed
			}
			if err != nil {
				return "", fmt.Errorf("%s: %w", s.label, err)
			}
			samples[i] = append(samples[i], taken)
		}
	}
	checked, err := b.checkRows(c, dir)
	b.last = c.outcome(samples)
	return b.last.report() + checked, err
}

func (s side) measure(result string) (sample, error) {
	if s.from != "" {
		if err := cloneTable(s.from, result); err != nil {
			return sample{}, err
		}
	}
	flushDisks() // or this run would pay for the last one's writes
	if start := time.Now(); s.call != nil {
		err := s.call(result)
		return sample{wall: time.Since(start)}, err
	}
	cmd, start := s.command(result), time.Now()
	if _, err := output(cmd); err != nil {
		return sample{}, err
	}
	state := cmd.ProcessState
	return sample{time.Since(start), state.UserTime() + state.SystemTime(), peakBytes(state)}, nil
}

// cloneTable links Parquet files, which no engine changes, and copies the rest.
func cloneTable(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		source, target := filepath.Join(from, name), filepath.Join(to, name)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Mkdir(target, 0o777)
		case strings.HasSuffix(name, ".parquet"):
			return os.Link(source, target)
		}
		data, err := os.ReadFile(source)
		return errors.Join(err, os.WriteFile(target, data, 0o666))
	})
}

func (b *bench) checkRows(c contest, dir string) (string, error) {
	var results []string
	for i, s := range c.sides {
		switch result := filepath.Join(dir, fmt.Sprint(i, s.result)); {
		case s.result == ".hudi" && s.rows > 0:
			if err := hasRows(b.hudictl("collect", result, "--count"), s.rows); err != nil {
				return "", err
			}
		case s.result != "":
			results = append(results, result)
		}
	}
	if c.expected != "" {
		results = append(results, c.expected)
	}
	if len(results) < 2 {
		return "", nil
	}
	var group errgroup.Group
	digests := make([]string, len(results))
	for i, result := range results {
		group.Go(func() (err error) {
			digests[i], err = b.digest(result, filepath.Join(dir, fmt.Sprint("rows", i, ".arrow")))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return "", err
	}
	for i, digest := range digests {
		if digest != digests[0] {
			return "", fmt.Errorf("the rows differ: %s has %s, and %s has %s", results[0], digests[0], results[i], digest)
		}
	}
	return "  the same " + digests[0] + "\n", nil
}

func hasRows(counter *exec.Cmd, rows int) error {
	count, err := output(counter)
	if err == nil && count != strconv.Itoa(rows) {
		err = fmt.Errorf("the table has %s rows, not %d", count, rows)
	}
	return err
}

// digest has hudictl export a table of its own to a file first.
func (b *bench) digest(result, export string) (string, error) {
	if filepath.Ext(result) == ".hudi" {
		if _, err := output(b.hudictl("collect", result, "--format", "arrow", "-o", export)); err != nil {
			return "", err
		}
		result = export
	}
	return output(b.peer("digest", result, ""))
}
