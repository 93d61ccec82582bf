package keyed_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestEightProcessesLeaveTheLatestRowOfEachKey(t *testing.T) {
	const processes, rounds, keys = 8, 2, 40
	for name, flags := range map[string]string{
		"copy-on-write": "", "merge-on-read": "--type mor", "version 6": "--type mor --table-version 6",
		"moving rows": "--key-scope table", "staged": "--type mor --no-commit",
	} {
		t.Run(name, func(t *testing.T) {
			dir, random := t.TempDir(), rand.New(rand.NewPCG(4, 6))
			table, times, latest := filepath.Join(dir, "t"), random.Perm(processes*rounds), make([]int, keys)
			city := func(key, ts int) int {
				if name == "moving rows" {
					key += ts
				}
				return key % 3
			}
			for i, ts := range times {
				text := "id,city,ts\n"
				for _, key := range random.Perm(keys)[:keys/2] {
					text, latest[key] = text+fmt.Sprintf("%d,%d,%d\n", key, city(key, ts+1), ts+1), max(latest[key], ts+1)
				}
				must.Do(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".csv")), []byte(text), 0o666))
			}
			var writers sync.WaitGroup
			for process := range processes {
				writers.Go(func() {
					for round := range rounds {
						args := append(strings.Fields("write --create --key id --partition-by city --order-by ts --wait 10m "+flags),
							table, filepath.Join(dir, fmt.Sprint(process*rounds+round, ".csv")))
						if result := clitest.Capture(clitest.Command(t, args...)); result.Code != 0 {
							t.Errorf("exit %d: %s", result.Code, result.Stderr)
						}
					}
				})
			}
			writers.Wait()
			clitest.Run(t, "commit", table, "--flush")
			want := []string{"id,city,ts"}
			for key, ts := range latest {
				want = append(want, fmt.Sprintf("%d,%d,%d", key, city(key, ts), ts))
			}
			got := strings.Fields(clitest.Run(t, "collect", table, "--format", "csv"))
			slices.Sort(got)
			slices.Sort(want)
			if !slices.Equal(got, want) {
				t.Errorf("\n got %v\nwant %v", got, want)
			}
		})
	}
}

func TestAppendsThatFillTheSameFilesAtOnceLoseAndDoubleNothing(t *testing.T) {
	const processes, each = 4, 7
	dir := filepath.Join(t.TempDir(), "t")
	clitest.Run(t, "init", dir, "--schema", "id:long")
	var crowd sync.WaitGroup
	for process := range processes {
		crowd.Go(func() {
			for id := process * each; id < (process+1)*each; id++ {
				// Every third append is first killed once it has stored its file, which it may have a claim for.
				for _, faults := range []string{"kill-after upload *.parquet", ""}[min(id%3, 1):] {
					cmd := clitest.WithFaults(clitest.Command(t, "write", dir, "--format", "csv"), faults)
					cmd.Stdin = strings.NewReader(fmt.Sprintln("id\n" + strconv.Itoa(id)))
					if result := clitest.Capture(cmd); faults == "" && result.Code != 0 {
						t.Errorf("row %d: exit %d: %s", id, result.Code, result.Stderr)
					}
				}
			}
		})
	}
	crowd.Wait()
	rows := strings.Fields(clitest.Run(t, "collect", dir, "--format", "jsonl"))
	if len(rows) != processes*each || len(slices.Compact(slices.Sorted(slices.Values(rows)))) != len(rows) {
		t.Errorf("the table has %q", rows)
	}
}
