package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"time"
)

// cost is what commands took, in measures that hardly depend on what else the machine does.
type cost struct {
	requests int // to the store, if the commands were given -v
	cpu      time.Duration
	peak     int64
}

// add runs a command and adds what it took.
func (c *cost) add(cmd *exec.Cmd) error {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, stderr.Bytes()[max(0, stderr.Len()-2000):])
	}
	state := cmd.ProcessState
	c.requests += bytes.Count(stderr.Bytes(), []byte(" op="))
	c.cpu += state.UserTime() + state.SystemTime()
	c.peak = max(c.peak, peakBytes(state))
	return nil
}

// atTwoSizes makes a workload of a measurement, which is taken at a size and at ten times it and gives one line.
func atTwoSizes(size int, measure func(b *bench, size int) (string, error)) func(*bench) (string, error) {
	return func(b *bench) (report string, err error) {
		if b.prepare {
			return "", nil
		}
		for _, n := range []int{size, 10 * size} {
			line, err := measure(b, n)
			if err != nil {
				return "", err
			}
			report += "  " + line + "\n"
		}
		return report, b.err
	}
}
