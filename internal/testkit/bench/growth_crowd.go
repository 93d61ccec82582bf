package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

// crowdGrowth shows what waiting for other writers costs.
var crowdGrowth = []workload{
	{"growth-crowd", "small upserts from 32 processes, against the same in turn", atTwoSizes(96, upsertsInACrowd(false))},
	{"s3-crowd", "the same on S3, 20 ms a request", atTwoSizes(32, upsertsInACrowd(true))},
}

func upsertsInACrowd(onS3 bool) func(*bench, int) (string, error) {
	return func(b *bench, upserts int) (string, error) {
		var taken [2]crowdCost
		for i, processes := range []int{32, 1} {
			var err error
			if taken[i], err = b.upsertFrom(processes, upserts, onS3); err != nil {
				return "", err
			}
		}
		crowd, inTurn := taken[0], taken[1]
		ratio := crowd.cpu.Seconds() / inTurn.cpu.Seconds()
		return fmt.Sprintf("%d upserts: %.1f s of processor time in %.1f s, against %.1f s in %.1f s; "+
			"none failed, the slowest took %.1f s; ratio %.2f%s", upserts, crowd.cpu.Seconds(), crowd.wall.Seconds(),
			inTurn.cpu.Seconds(), inTurn.wall.Seconds(), crowd.slowest.Seconds(), ratio, verdict(ratio, 2)), nil
	}
}

type crowdCost struct{ cpu, wall, slowest time.Duration }

// upsertFrom shares upserts of ten new keys each among processes. All go to one partition.
func (b *bench) upsertFrom(processes, upserts int, onS3 bool) (total crowdCost, err error) {
	const rows = 10
	inputs := make([]string, 1+upserts)
	for i := range inputs {
		input := trips{format: "csv", count: rows, first: i * rows, zones: 1}
		inputs[i] = filepath.Join(b.scratch, input.name())
		if err := input.write(inputs[i]); err != nil {
			return total, err
		}
	}
	table := filepath.Join(b.scratch, fmt.Sprint("crowd-", processes, "-", upserts))
	if onS3 {
		server, err := b.newS3Table(inputs[0])
		if err != nil {
			return total, err
		}
		defer server.close()
		table = server.url
	} else if _, err := output(b.hudictl(load(table, inputs[0])...)); err != nil {
		return total, err
	}
	command := func(args ...string) *exec.Cmd { return withTestCredentials(b.hudictl(args...)) }
	costs, walls := make([]cost, upserts), make([]time.Duration, upserts)
	var crowd errgroup.Group
	crowd.SetLimit(processes)
	start := time.Now()
	for i := range upserts {
		crowd.Go(func() error {
			defer func(start time.Time) { walls[i] = time.Since(start) }(time.Now())
			return costs[i].add(command("write", table, inputs[1+i], "--op", "upsert"))
		})
	}
	err = crowd.Wait()
	total.wall = time.Since(start)
	for i := range upserts {
		total.cpu, total.slowest = total.cpu+costs[i].cpu, max(total.slowest, walls[i])
	}
	return total, cmp.Or(b.err, err, hasRows(command("collect", table, "--count"), rows*len(inputs)))
}
