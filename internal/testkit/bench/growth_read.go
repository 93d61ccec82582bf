package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/table"
)

// readGrowth shows that a read's cost follows what it asks for.
var readGrowth = []workload{
	{"growth-changes", "read 20 and 200 commits to one group that is never compacted", changesOfManyCommits},
	{"growth-partition", "read one of 600 and of 6,000 partitions", atTwoSizes(600, onePartition)},
	{"growth-idle", "follow 2,000 and 20,000 files in which nothing happens", atTwoSizes(2000, idleStream)},
}

// loggedTable returns a table whose one group has a log from each of some commits, and a token from before them.
func (b *bench) loggedTable(commits int) (dir, token string, err error) {
	const rows, perCommit = 20_000, 50
	dir = filepath.Join(b.scratch, fmt.Sprint("logged-", commits))
	first := b.input(trips{format: "csv", count: rows, zones: 1})
	if _, err := output(b.hudictl(load(dir, first, "--type", "mor", "--name", "trips")...)); err != nil {
		return "", "", err
	}
	// Without the empty commit that began it, the table counts as another engine's, which no write compacts.
	instants, _ := filepath.Glob(filepath.Join(dir, ".hoodie", "timeline", "2*"))
	for _, path := range instants {
		if filepath.Base(path)[:17] == filepath.Base(instants[0])[:17] {
			err = errors.Join(err, os.Remove(path))
		}
	}
	token = dir + ".token"
	if err == nil {
		_, err = output(b.hudictl("collect", dir, "--token-out", token))
	}
	if err == nil {
		_, err = output(b.hudictl("collect", dir, "--changes", "--token-out", token+"--changes"))
	}
	for i := 0; i < commits && err == nil; i++ {
		op := "upsert"
		if i%5 == 4 {
			op = "delete"
		}
		some := b.input(trips{format: "csv", count: perCommit, first: i * perCommit, round: 1, zones: 1})
		_, err = table.Write(b.ctx, dir, table.Input{Files: []string{some}}, table.WriteOptions{Op: op}, table.Options{})
	}
	return dir, token, errors.Join(err, b.err)
}

func changesOfManyCommits(b *bench) (report string, _ error) {
	if b.prepare {
		return "", nil
	}
	least := map[string]cost{}
	for _, commits := range []int{20, 200} {
		dir, token, err := b.loggedTable(commits)
		if err != nil {
			return "", err
		}
		for _, flag := range []string{"", "--changes"} {
			var c cost
			if err := c.add(b.shell(`exec "$0" collect "$1" -v --token "$(cat "$2")"`, dir, token+flag)); err != nil {
				return "", err
			}
			report += fmt.Sprintf("  %3d commits, --token %-9s %5d requests, %.2f s of processor time, %d MiB\n",
				commits, flag, c.requests, c.cpu.Seconds(), c.peak>>20)
			if small, found := least[flag]; found {
				requests, cpu := float64(c.requests)/float64(small.requests), c.cpu.Seconds()/small.cpu.Seconds()
				report += fmt.Sprintf("    %.1f times the requests%s\n    %.1f times the processor time%s\n",
					requests, verdict(requests, 10.5), cpu, verdict(cpu, 12))
			}
			least[flag] = c
		}
	}
	return report, nil
}

func onePartition(b *bench, partitions int) (string, error) {
	dir := b.tableOf(b.input(trips{format: "csv", count: partitions, zones: partitions}), "cow")
	row, err := output(b.hudictl("collect", dir, "--columns", "city", "--limit", "1", "--format", "csv"))
	if err != nil {
		return "", err
	}
	var c cost
	city := row[strings.IndexByte(row, '\n')+1:]
	err = c.add(b.hudictl("collect", dir, "-v", "--where", "city = '"+city+"'"))
	return fmt.Sprintf("%d partitions: %.2f s of processor time, %d requests%s",
		partitions, c.cpu.Seconds(), c.requests, verdict(c.requests, 20)), err
}

// idleStream lets a stream commit some files, and then measures it while nothing comes, and until one file's new row.
func idleStream(b *bench, files int) (string, error) {
	const idle = 30 * time.Second
	landing := filepath.Join(b.scratch, fmt.Sprint("landing-", files))
	err := os.Mkdir(landing, 0o777)
	for i := 0; i < files && err == nil; i++ {
		err = os.WriteFile(filepath.Join(landing, fmt.Sprint(i, ".jsonl")), fmt.Appendf(nil, "{\"id\":%d}\n", i), 0o666)
	}
	if err == nil {
		_, err = output(b.hudictl("stream", landing+".hudi", landing, "--create", "--name", "idle"))
	}
	if err != nil {
		return "", err
	}
	ctx, stop := context.WithTimeout(b.ctx, 4*idle)
	defer stop()
	follower := *b
	follower.ctx = ctx
	cmd := follower.hudictl("stream", landing+".hudi", landing, "--follow", "--json", "--checkpoint-rows", "1")
	events, err := cmd.StdoutPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		return "", err
	}
	defer func() { stop(); _ = cmd.Wait() }()
	lines := bufio.NewScanner(events)
	if _, err := appendAndAwait(filepath.Join(landing, "0.jsonl"), lines); err != nil {
		return "", err
	}
	before, err := processorTimeOf(cmd.Process.Pid)
	err = errors.Join(err, parallel.Sleep(ctx, idle))
	after, afterErr := processorTimeOf(cmd.Process.Pid)
	delay, delayErr := appendAndAwait(filepath.Join(landing, "1.jsonl"), lines)
	share := (after - before).Seconds() / idle.Seconds()
	return fmt.Sprintf("%d files: a new line is committed after %.1f s; idle, %.3f of a core%s",
		files, delay.Seconds(), share, verdict(share, 0.05)), errors.Join(err, afterErr, delayErr)
}

func appendAndAwait(path string, events *bufio.Scanner) (time.Duration, error) {
	began := time.Now()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return 0, err
	}
	_, err = io.WriteString(file, "{\"id\":-1}\n")
	if err = errors.Join(err, file.Close()); err != nil {
		return 0, err
	}
	for events.Scan() {
		if bytes.Contains(events.Bytes(), []byte(`"event":"commit"`)) {
			return time.Since(began), nil
		}
	}
	return 0, errors.New("the stream ended before it had committed a new line")
}

// processorTimeOf asks Linux, which counts in hundredths of a second, about a process that is running.
func processorTimeOf(pid int) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	user, userErr := strconv.Atoi(fields[11])
	system, systemErr := strconv.Atoi(fields[12])
	return time.Duration(user+system) * 10 * time.Millisecond, errors.Join(userErr, systemErr)
}
