// Package streamtest kills real stream processes at random moments.
package streamtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
)

// Case is a kind of stream.
type Case struct {
	Name string
	Pipe bool
	// Keys is the number of distinct keys of a table that is upserted, or 0 for inserts.
	Keys int
	Init []string
}

// Cases covers both kinds of source, inserts and upserts, and both table types.
var Cases = []Case{
	{Name: "files"},
	{Name: "pipe", Pipe: true},
	{Name: "files, upserts, copy-on-write", Keys: 101, Init: []string{"--key", "key"}},
	{Name: "pipe, upserts, merge-on-read", Pipe: true, Keys: 101, Init: []string{"--key", "key", "--type", "mor"}},
}

// campaign is one table and the records that have been produced for it. No column orders them.
type campaign struct {
	Case
	t              *testing.T
	rng            *rand.Rand
	table, landing string
	records        []string
}

// Kill produces more records and starts a stream with other writers, until that many have been killed before they
// finished. It then lets one finish, checks the table against the model, and returns it.
func (c Case) Kill(t *testing.T, seed uint64, kills int) (table string) {
	t.Helper()
	t.Logf("seed %d", seed)
	k := &campaign{Case: c, t: t, rng: rand.New(rand.NewPCG(seed, 0)), table: filepath.Join(t.TempDir(), "t"),
		landing: t.TempDir()}
	clitest.Run(t, slices.Concat([]string{"init", k.table, "--schema", "key:long,part:long,n:long", "--partition-by",
		"part"}, c.Init)...)
	recoveries := 0
	for killed := 0; killed < kills; {
		durable, backlog := k.status()
		if len(k.records)-durable < 200 {
			k.produce(200)
		}
		recoveries += min(backlog, 1)
		if k.live(durable, k.fate()) {
			killed++
		}
	}
	durable, _ := k.status()
	k.live(durable, "")
	t.Logf("%d kills, %d starts with a backlog, %d records", kills, recoveries, len(k.records))
	k.check()
	return k.table
}

func (k *campaign) produce(count int) {
	file, err := os.OpenFile(filepath.Join(k.landing, fmt.Sprintf("%06d.jsonl", len(k.records)/500)),
		os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o666)
	if err != nil {
		k.t.Fatal(err)
	}
	defer file.Close()
	for range count {
		key := len(k.records)
		if k.Keys > 0 {
			key %= k.Keys
		}
		k.records = append(k.records, fmt.Sprintf(`{"key":%d,"part":%d,"n":%d}`+"\n", key, key%3, len(k.records)))
	}
	if _, err := file.WriteString(strings.Join(k.records[len(k.records)-count:], "")); err != nil {
		k.t.Fatal(err)
	}
}

func (k *campaign) status() (durable, backlog int) {
	var status struct {
		Pipelines []struct {
			Durable int `json:"records_durable"`
			Stream  struct{ Backlog int }
		}
	}
	if err := json.Unmarshal([]byte(clitest.Run(k.t, "status", k.table, "--json")), &status); err != nil {
		k.t.Fatal(err)
	}
	if len(status.Pipelines) == 0 {
		return 0, 0
	}
	return status.Pipelines[0].Durable, status.Pipelines[0].Stream.Backlog
}

// byClock is the fate of a process that is killed after a random time rather than at a random request.
const byClock = "clock"

func (k *campaign) fate() string {
	if k.rng.IntN(4) == 0 {
		return byClock
	}
	return fmt.Sprintf("%s writes * n=%d", []string{"kill-before", "kill-after"}[k.rng.IntN(2)], 1+k.rng.IntN(110))
}

// live runs one stream, and reports whether it was killed.
func (k *campaign) live(durable int, fate string) bool {
	source, during := k.landing, k.rng.IntN(2) == 0
	if k.Pipe {
		source = "-"
	}
	cmd := clitest.Command(k.t, "stream", k.table, source, "--checkpoint-interval", "20ms",
		fmt.Sprint("--checkpoint-rows=", 20+k.rng.IntN(60)), fmt.Sprint("--writers=", 1+k.rng.IntN(7)),
		fmt.Sprint("--unaligned=", k.rng.IntN(4) > 0), fmt.Sprint("--checkpoint-during-recovery=", during))
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(strings.Join(k.records[durable:], "")), &stderr
	if fate != byClock {
		cmd = clitest.WithFaults(cmd, fate)
	}
	if err := cmd.Start(); err != nil {
		k.t.Fatal(err)
	}
	if fate == byClock {
		defer time.AfterFunc(time.Duration(k.rng.IntN(300))*time.Millisecond, func() { _ = cmd.Process.Kill() }).Stop()
	}
	code := clitest.ExitCode(cmd.Wait())
	if code != 0 && code != clitest.Killed {
		k.t.Fatalf("%v: exit %d\n%s", cmd.Args, code, &stderr)
	}
	return code == clitest.Killed
}

func (k *campaign) check() {
	want := slices.Clone(k.records)
	if k.Keys > 0 {
		want = want[len(want)-k.Keys:]
	}
	got := slices.Sorted(strings.Lines(clitest.Run(k.t, "collect", k.table)))
	slices.Sort(want)
	if !slices.Equal(got, want) {
		k.t.Errorf("the table has %d rows and the model %d, and they differ", len(got), len(want))
	}
	if durable, backlog := k.status(); durable != len(k.records) || backlog != 0 {
		k.t.Errorf("%d of %d records are durable, with a backlog of %d", durable, len(k.records), backlog)
	}
}
