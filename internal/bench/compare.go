package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// side is one program's way of doing a workload.
type side struct {
	label string
	// result names what the command makes. Its extension tells peers.py how to read it, but for .hudi,
	// which hudictl reads. Without one, the rows are not checked.
	result  string
	from    string // if set, the result begins as a copy of this table
	command func(result string) *exec.Cmd
}

// contest is a workload whose sides must give the same rows.
type contest struct {
	sides    []side  // the first is judged against the second
	expected string  // a file with the right rows, if one is known
	maxRatio float64 // the targets, where there are any
	maxMiB   int64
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
	samples := make([][]sample, len(c.sides))
	for range b.runs {
		for i, s := range c.sides {
			taken, err := s.measure(filepath.Join(dir, fmt.Sprint(i, s.result)))
			if err != nil {
				return "", fmt.Errorf("%s: %w", s.label, err)
			}
			samples[i] = append(samples[i], taken)
		}
	}
	checked, err := b.checkRows(c, dir)
	return c.report(samples) + checked, err
}

func (s side) measure(result string) (sample, error) {
	if err := os.RemoveAll(result); err != nil {
		return sample{}, err
	}
	if s.from != "" {
		if err := cloneTable(s.from, result); err != nil {
			return sample{}, err
		}
	}
	flushDisks() // or this run would pay for the last one's writes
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
	var results, digests []string
	for i, s := range c.sides {
		if s.result != "" {
			results = append(results, filepath.Join(dir, fmt.Sprint(i, s.result)))
		}
	}
	if c.expected != "" {
		results = append(results, c.expected)
	}
	for _, result := range results {
		digest, err := b.digest(result)
		if err != nil {
			return "", err
		}
		if digests = append(digests, digest); digest != digests[0] {
			return "", fmt.Errorf("the rows differ: %s has %s, and %s has %s", results[0], digests[0], result, digest)
		}
	}
	if len(digests) < 2 {
		return "", nil
	}
	return "  the same " + digests[0] + "\n", nil
}

func (b *bench) digest(result string) (string, error) {
	if filepath.Ext(result) == ".hudi" {
		if _, err := output(b.hudictl("collect", result, "--format", "arrow", "-o", result+".arrow")); err != nil {
			return "", err
		}
		result += ".arrow"
	}
	return output(b.peer("digest", result, ""))
}

// summary has the median times and the highest peak.
func summary(samples []sample) (s sample, fastest, slowest time.Duration) {
	var walls, cpus []time.Duration
	for _, taken := range samples {
		walls, cpus, s.peak = append(walls, taken.wall), append(cpus, taken.cpu), max(s.peak, taken.peak)
	}
	s.wall, s.cpu = median(walls), median(cpus)
	return s, slices.Min(walls), slices.Max(walls)
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return (times[len(times)/2] + times[(len(times)-1)/2]) / 2
}

func (c contest) report(samples [][]sample) string {
	var out strings.Builder
	totals := make([]sample, len(samples))
	for i := range samples {
		s, fastest, slowest := summary(samples[i])
		fmt.Fprintf(&out, "  %-16s %7.3f s (%.3f to %.3f)  cpu %6.2f s  peak %5d MiB\n",
			c.sides[i].label, s.wall.Seconds(), fastest.Seconds(), slowest.Seconds(), s.cpu.Seconds(), s.peak>>20)
		totals[i] = s
	}
	if len(totals) > 1 {
		ratio := totals[0].wall.Seconds() / totals[1].wall.Seconds()
		fmt.Fprintf(&out, "  time ratio %.3f%s\n", ratio, verdict(ratio, c.maxRatio))
	}
	if c.maxMiB > 0 {
		fmt.Fprintf(&out, "  peak MiB %d%s\n", totals[0].peak>>20, verdict(totals[0].peak>>20, c.maxMiB))
	}
	return out.String()
}

func verdict[N int | int64 | float64](got, limit N) string {
	switch {
	case limit == 0:
		return ""
	case got > limit:
		return fmt.Sprintf(", MISSES the target of %v", limit)
	}
	return fmt.Sprintf(", within the target of %v", limit)
}
