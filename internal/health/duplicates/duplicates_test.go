package duplicates_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/table"
)

type row struct {
	id, city, ts, serial int
}

func (r row) String() string { return fmt.Sprintf("%d,%d,%d,%d", r.id, r.city, r.ts, r.serial) }

// Whatever the memory, and so however many passes it takes, what stays is what upserting the same rows would leave.
func TestDeduplicationKeepsWhatAnUpsertWould(t *testing.T) {
	if !testenv.Full() {
		if err := flag.Set("rapid.checks", "20"); err != nil {
			t.Fatal(err)
		}
	}
	ctx, tables := t.Context(), 0
	rapid.Check(t, func(t *rapid.T) {
		spec := table.Spec{
			Key: []string{"id"}, PartitionBy: []string{"city"}, OrderBy: []string{"ts"},
			Schema:    "id:long,city:long,ts:long,serial:long",
			Type:      rapid.SampledFrom([]string{"cow", "mor"}).Draw(t, "type"),
			MergeMode: rapid.SampledFrom([]string{"event-time", "commit-time"}).Draw(t, "mode"),
		}
		tables++
		location := fmt.Sprintf("mem://duplicates/t%d", tables)
		subject, _, err := table.Create(ctx, location, spec, table.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer subject.Close()
		winners, serial := map[[2]int]row{}, 0
		for range rapid.IntRange(1, 3).Draw(t, "writes") {
			text := "id,city,ts,serial\n"
			for range rapid.IntRange(1, 30).Draw(t, "rows") {
				serial++
				r := row{rapid.IntRange(0, 20).Draw(t, "id"), rapid.IntRange(0, 1).Draw(t, "city"),
					rapid.IntRange(-1, 1).Draw(t, "ts"), serial}
				if held, found := winners[[2]int{r.id, r.city}]; !found || r.ts >= held.ts || spec.MergeMode == "commit-time" {
					winners[[2]int{r.id, r.city}] = r
				}
				text += r.String() + "\n"
			}
			if _, err := subject.Write(ctx, table.Input{Stdin: strings.NewReader(text), Format: "csv"},
				table.WriteOptions{Op: "insert"}); err != nil {
				t.Fatal(err)
			}
		}
		cramped, err := table.Open(ctx, location,
			table.Options{Memory: rapid.SampledFrom([]int64{512, 4096, 64 << 20}).Draw(t, "memory")})
		if err != nil {
			t.Fatal(err)
		}
		defer cramped.Close()
		done, err := cramped.RepairDuplicates(ctx, table.DuplicateOptions{})
		if err != nil || done.Removed != int64(serial-len(winners)) {
			t.Fatalf("removed %d of %d rows with %d keys: %v", done.Removed, serial, len(winners), err)
		}
		var out strings.Builder
		if _, err := subject.Export(ctx, &out, table.ExportOptions{Format: "csv"}); err != nil {
			t.Fatal(err)
		}
		var want []string
		for r := range maps.Values(winners) {
			want = append(want, r.String())
		}
		slices.Sort(want)
		if got := slices.Sorted(slices.Values(strings.Fields(out.String())[1:])); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
