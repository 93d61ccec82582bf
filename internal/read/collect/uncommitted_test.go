package collect_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/read/collect"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/table"
)

// follower keeps a copy of a keyed table, a few rows at a time.
type follower struct {
	opts table.CollectOptions
	copy map[string]string
	// seen holds the upserts, each of which the writer makes unlike any other.
	seen map[string]bool
}

func (f *follower) turn(t *testing.T, tbl *table.Table, limit int64) {
	t.Helper()
	f.opts.Limit = limit
	var out strings.Builder
	done, err := tbl.Export(t.Context(), &out, table.ExportOptions{CollectOptions: f.opts})
	if aborted, ok := errors.AsType[*collect.AbortedError](err); ok {
		// A commit has dropped the staged file that the token was in. The rows of its instant come again.
		f.opts.Token, f.seen = aborted.Token, map[string]bool{}
		f.turn(t, tbl, limit)
		return
	}
	must.Do(t, err)
	f.opts.Token = done.Token
	for line := range strings.Lines(out.String()) {
		row := decode(t, line)
		if id := fmt.Sprint(row["id"]); row["_op"] == "delete" {
			delete(f.copy, id)
		} else if f.seen[line] {
			t.Fatalf("a row came twice: %s", line)
		} else {
			f.copy[id], f.seen[line] = fmt.Sprint(row["v"]), true
		}
	}
}

func TestFollowersOfUpsertsEndWithTheTablesRows(t *testing.T) {
	steps, seed := 20, rand.Uint64()
	if testenv.Full() {
		steps = 150
	}
	t.Logf("seed %d", seed)
	for _, spec := range []table.Spec{{Type: "cow", Version: 8}, {Type: "mor", Version: 9}, {Type: "cow", Version: 6}} {
		t.Run(fmt.Sprint(spec.Type, spec.Version), func(t *testing.T) {
			followUpserts(t, spec, rand.New(rand.NewPCG(seed, uint64(spec.Version))), steps)
		})
	}
}

func followUpserts(t *testing.T, spec table.Spec, random *rand.Rand, steps int) {
	ctx, location := t.Context(), fmt.Sprint("mem://upserts-", rand.Uint64())
	spec.Key, spec.PartitionBy, spec.Schema = []string{"id"}, []string{"p"}, "id:int,p:int,v:int"
	tbl, _, err := table.Create(ctx, location, spec, table.Options{})
	must.Do(t, err)
	defer tbl.Close()
	publish := func() {
		_, err := tbl.Checkpoint(ctx, table.CheckpointOptions{})
		must.Do(t, err)
		_, err = tbl.Commit(ctx, table.CommitOptions{})
		must.Do(t, err)
	}
	var followers []*follower
	for _, opts := range []table.CollectOptions{{}, {Changes: true}, {Uncommitted: true}, {Uncommitted: true}} {
		followers = append(followers, &follower{opts, map[string]string{}, map[string]bool{}})
	}
	want := map[string]string{}
	for version := range steps {
		rows := "id,p,v\n"
		for _, id := range random.Perm(12)[:1+random.IntN(5)] {
			rows, want[fmt.Sprint(id)] = rows+fmt.Sprintf("%d,%d,%d\n", id, id%2, version), fmt.Sprint(version)
		}
		in := table.Input{Files: []string{"-"}, Stdin: strings.NewReader(rows), Format: "csv"}
		_, err := table.Write(ctx, location, in, table.WriteOptions{Stage: true}, table.Options{})
		must.Do(t, err)
		for _, f := range followers {
			f.turn(t, tbl, []int64{-1, -1, 0, 1, 2, 5}[random.IntN(6)])
		}
		if random.IntN(3) == 0 {
			publish()
		}
	}
	for _, f := range followers {
		if !f.opts.Uncommitted {
			continue
		}
		f.turn(t, tbl, 0)
		if !maps.Equal(f.copy, want) {
			t.Fatalf("before the last commit: got %v, want %v", f.copy, want)
		}
	}
	publish()
	for _, f := range followers {
		f.turn(t, tbl, 0)
		if !maps.Equal(f.copy, want) {
			t.Fatalf("%+v: got %v, want %v", f.opts, f.copy, want)
		}
	}
}
