package main

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

func requestChains(b *bench) (string, error) {
	input := b.input(trips{format: "csv", count: 1000, zones: 1})
	if b.err != nil || b.prepare {
		return "", b.err
	}
	table, err := b.newS3Table(input)
	if err != nil {
		return "", err
	}
	defer table.close()
	var out strings.Builder
	for _, line := range []string{"write", "write --no-commit", "checkpoint", "commit", "collect --limit 1"} {
		words := strings.Fields(line)
		if words[0] == "write" {
			words = append(words, input, "--op", "insert")
		}
		seen, err := table.measure(words[0], words[1:]...)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&out, "  %-18s %.3f s  %2d requests, longest chain %2d\n",
			line, seen.wall.Seconds(), len(seen.requests), seen.chain())
		for _, r := range seen.requests {
			if b.trace {
				fmt.Fprintf(&out, "    %4d ms  %.110q\n", r.start.Sub(seen.requests[0].start).Milliseconds(), r.what)
			}
		}
	}
	return out.String(), hasRows(table.command("collect", "--count"), 3000)
}

// manyWriters has each writer append 1,000 rows, a process a commit.
func manyWriters(b *bench) (string, error) {
	input := b.input(trips{format: "csv", count: 1000, zones: 1})
	if b.err != nil || b.prepare {
		return "", b.err
	}
	var out strings.Builder
	var rates []float64
	for _, plan := range []struct{ writers, each int }{{32, 2}, {1, 10}} {
		table, err := b.newS3Table(input)
		if err != nil {
			return "", err
		}
		defer table.close()
		table.take()
		var writers errgroup.Group
		start, commits := time.Now(), plan.writers*plan.each
		for range plan.writers {
			writers.Go(func() error {
				_, err := output(withTestCredentials(b.appending(table.url, input, plan.each, nil)))
				return err
			})
		}
		if err := writers.Wait(); err != nil {
			return "", err
		}
		rates = append(rates, float64(commits)/time.Since(start).Seconds())
		fmt.Fprintf(&out, "  %2d writers  %.2f commits a second, %d requests a commit\n",
			plan.writers, rates[len(rates)-1], len(table.take().requests)/commits)
		if err := hasRows(table.command("collect", "--count"), 1000*(commits+1)); err != nil {
			return "", err
		}
	}
	ratio := rates[1] / rates[0]
	return out.String() + fmt.Sprintf("  time ratio for a commit %.3f%s\n", ratio, verdict(ratio, 1)), nil
}
