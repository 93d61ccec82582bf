package keyed_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/store/mem"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/table"
)

func create(t *testing.T, spec table.Spec, options table.Options) *table.Table {
	t.Helper()
	name := strings.ReplaceAll(t.Name(), "/", "-")
	t.Cleanup(func() { mem.Drop(name) })
	spec.Key = []string{"id"}
	created, _, err := table.Create(t.Context(), "mem://"+name, spec, options)
	must.Do(t, err)
	return created
}

func write(t *testing.T, into *table.Table, opts table.WriteOptions, records []string) table.WriteResult {
	t.Helper()
	done, err := into.Write(t.Context(), table.Input{Stdin: strings.NewReader(strings.Join(records, "\n")),
		Format: "jsonl"}, opts)
	must.Do(t, err)
	return done
}

func spelled(from, to, step int, spell func(id int) string) (records []string) {
	for id := from; id < to; id += step {
		records = append(records, spell(id))
	}
	return records
}

func TestRowsOfEveryShapeSurviveSpillsAndSplits(t *testing.T) {
	const count = 9000
	for name, c := range map[string]struct {
		kind       string
		partitions int
	}{"one large partition": {"mor", 1}, "more partitions than shards": {"cow", 150}} {
		t.Run(strings.ReplaceAll(name, " ", "-"), func(t *testing.T) {
			into := create(t, table.Spec{
				Type: c.kind, PartitionBy: []string{"p"}, OrderBy: []string{"ts"},
				Schema: "id:string,p:int,ts:long,flag:boolean,price:decimal(9,2),labels:map<long>," +
					"items:list<struct<sku:string,sizes:list<int>>>",
			}, table.Options{Memory: 512 << 10})
			version := func(ts int) func(int) string {
				shapes := []string{
					`"flag":null,"price":null,"labels":null,"items":null`,
					fmt.Sprintf(
						`"flag":true,"price":-%d.25,"labels":{"a":%d,"b":null},`+
							`"items":[{"sku":"","sizes":[1,%d]},{"sku":null,"sizes":null}]`, ts, ts, ts),
					`"flag":false,"price":0.00,"labels":{},"items":[]`,
				}
				return func(id int) string {
					return fmt.Sprintf(`{"id":"k%d","p":%d,"ts":%d,%s}`, id, id%c.partitions, ts, shapes[(id/7+ts)%len(shapes)])
				}
			}
			write(t, into, table.WriteOptions{}, spelled(0, count, 2, version(2)))
			second := slices.Concat(spelled(0, count, 3, version(3)), spelled(0, count, 1, version(1)))
			if done := write(t, into, table.WriteOptions{}, second); done.Inserted != count/2 || done.Updated != count/6 {
				t.Errorf("counted %+v", done)
			}
			write(t, into, table.WriteOptions{MissingColumns: "keep"}, spelled(0, count, 1, func(id int) string {
				return fmt.Sprintf(`{"id":"k%d","p":%d}`, id, id%c.partitions)
			}))
			want := spelled(0, count, 1, func(id int) string { return version([]int{3, 1, 2, 3, 2, 1}[id%6])(id) })

			var out bytes.Buffer
			_, err := into.Export(t.Context(), &out, table.ExportOptions{})
			must.Do(t, err)
			got := slices.Sorted(strings.FieldsSeq(out.String()))
			slices.Sort(want)
			for i := range want {
				if len(got) != len(want) || got[i] != want[i] {
					t.Fatalf("%d rows, want %d; one is to be %s", len(got), len(want), want[i])
				}
			}
		})
	}
}

func TestLookupsReadOnlyTheFootersOfFilesThatLackTheKeys(t *testing.T) {
	var mu sync.Mutex
	reads := map[string]int{}
	into := create(t, table.Spec{Schema: "id:string"},
		table.Options{Intercept: func(_ context.Context, request table.Request, do func() error) error {
			if request.Op == store.OpRead && strings.HasSuffix(request.Key, ".parquet") {
				mu.Lock()
				reads[request.Key]++
				mu.Unlock()
			}
			return do()
		}})
	// The two files have one key range, so that only their bloom filters tell them apart.
	key := func(id int) string { return fmt.Sprintf(`{"id":"%x"}`, uint64(id)*0x9E3779B97F4A7C15) }
	write(t, into, table.WriteOptions{Op: "insert"}, spelled(0, 120_000, 2, key))
	other := write(t, into, table.WriteOptions{Op: "insert"}, spelled(1, 120_000, 2, key)).Instants[0]
	for _, keys := range []int{20, 600} {
		clear(reads)
		done := write(t, into, table.WriteOptions{Op: "delete", DryRun: true}, spelled(50_000, 50_000+2*keys, 2, key))
		var holding, lacking int
		for path, count := range reads {
			if strings.Contains(path, string(other)) {
				lacking = count
			} else {
				holding = count
			}
		}
		if done.Deleted != int64(keys) || lacking >= holding {
			t.Errorf("%d keys: found %d, with %d reads of the file that has them and %d of the other",
				keys, done.Deleted, holding, lacking)
		}
	}
}
