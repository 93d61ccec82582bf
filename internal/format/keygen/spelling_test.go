package keygen

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

func (c table) generator() *Generator {
	return must.Get(New(c.config(), c.schema(), c.opts))
}

func TestAStoredRowTellsItsSpelling(t *testing.T) {
	defer func(zone *time.Location) { time.Local = zone }(time.Local)
	time.Local = must.Get(time.LoadLocation("Asia/Tokyo"))
	const days = byTime + "yyyy-MM-dd;key=a;by=t"
	for _, c := range []struct {
		settings, key, path string
		want                *Spelling
	}{
		{"key=a;by=b,b", "a:1", "x/x", &Spelling{Named: true}},
		{"key=a;by=b,b;version=9", "1", "x/x", &Spelling{}},
		{"key=a;by=b", "a:1", "x", &Spelling{Named: true}},
		{"key=t", "2024-01-02 23:04:05.0", "", &Spelling{KeyClock: true}},
		{"key=a,t", "a:1,t:1704236645000000", "", &Spelling{Named: true}},
		{"key=a,t", "a:1,t:2024-01-03 08:04:05.0", "", &Spelling{Named: true, KeyClock: true, Local: true}},
		{"key=a;by=t;hive", "1", "t=1704236645000000", &Spelling{}},
		{"key=a;by=t;encode", "1", "2024-01-03 08%3A04%3A05.0", &Spelling{PathClock: true, Local: true}},
		{days, "1", "2024-01-02", &Spelling{}},
		{days, "1", "2024-01-03", &Spelling{Local: true}},
		{"key=a,t", "a:1,t:2024-01-03 00:04:05.0", "", nil},
		{"key=a,t", "a:1,t:2024-01-02T23:04:05", "", nil},
		{"key=a,b", "b:x,a:1", "", nil},
		{"key=a;by=b", "1", "b=x", nil},
	} {
		tbl := table{columns: "meta,a:string,b:string,t:timestamp", settings: c.settings}
		row := tbl.batch(fmt.Sprintf(`{"_hoodie_record_key":%q,"a":"1","b":"x","t":"2024-01-02T23:04:05Z"}`, c.key))
		census := tbl.generator().NewCensus()
		if err := census.Add(row.Record, c.path); err != nil {
			t.Fatal(err)
		}
		if leader, alone := census.Leader(); alone != (c.want != nil) || alone && leader.Spelling != *c.want {
			t.Errorf("%s, %q in %q: got %+v, %t; want %+v", c.settings, c.key, c.path, leader.Spelling, alone, c.want)
		}
	}
}

func TestAliasesAreThePartitionsThatMayHoldARow(t *testing.T) {
	for _, c := range []struct{ settings, ours, aliases, others string }{
		{"by=p;hive;encode", "p=a%2Fb", "a/b|p=a/b|a%2Fb", "p=a|b"},
		{"by=p", DefaultPartition, "default", "other"},
		{"by=d", "2024-01-02", "2024/01/02|d=2024-01-02", "2024-01-03"},
		{"by=t;encode", "2024-01-02 03%3A04%3A05.0", "2024-01-02 12%3A04%3A05.0|1704164645000000",
			"2024-01-05 03%3A04%3A05.0"},
		{byTime + "yyyy/MM/dd;by=t", "2024/01/02", "2024/01/01|2024/01/03|20240102", "2024/01/04"},
	} {
		isAlias := table{columns: pathColumns, settings: c.settings}.generator().Aliases([]string{c.ours})
		for want, paths := range map[bool]string{true: c.aliases, false: c.others} {
			for path := range strings.SplitSeq(paths, "|") {
				if isAlias(path) != want {
					t.Errorf("%s: %q beside %q: want %t", c.settings, path, c.ours, want)
				}
			}
		}
	}
}

func TestBoundsClearOnlyKeysOfOneForm(t *testing.T) {
	for _, c := range []struct {
		settings, least, greatest string
		want                      bool
	}{
		{"key=n", "1", "99", true}, {"key=n", "1", "n:99", false},
		{"key=p", "0a", "ff", true}, {"key=p", "0a", "zz", false},
		{"key=p,n", "p:a,n:1", "p:z,n:1", true}, {"key=p,n", "n:1,p:a", "p:z,n:1", false},
		{"key=n,t", "n:1,t:1", "n:2,t:2", false},
	} {
		tbl := table{columns: "meta,p:string,n:long,t:timestamp", settings: c.settings}
		bounds := tbl.batch(fmt.Sprintf(
			`{"_hoodie_record_key":%[1]q,"p":%[1]q,"n":1},{"_hoodie_record_key":%[2]q,"p":%[2]q,"n":99}`, c.least, c.greatest))
		if got := tbl.generator().BoundsShowForm(bounds.Record); got != c.want {
			t.Errorf("%s, from %s to %s: got %t", c.settings, c.least, c.greatest, got)
		}
	}
}

// The rows that have a key are those that cutting it at its separators gives. Of several, at most one may be taken.
func TestNoTwoRowsAreGivenOneKey(t *testing.T) {
	tbl := table{columns: "a:string,b:string,c:string", settings: "key=a,b,c"}
	g := tbl.generator()
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"x", ",", ":", ",b:", ",c:", NullPart}), 1, 3),
		func(pieces []string) string { return strings.Join(pieces, "") })
	rapid.Check(t, func(t *rapid.T) {
		key := "a:" + text.Draw(t, "a") + ",b:" + text.Draw(t, "b") + ",c:" + text.Draw(t, "c")
		cuts, taken := 0, 0
		for b := range key {
			for c := b + 3; strings.HasPrefix(key[b:], ",b:") && c < len(key); c++ {
				if !strings.HasPrefix(key[c:], ",c:") {
					continue
				}
				located, err := g.Locate(tbl.batch(fmt.Sprintf(`{"a":%q,"b":%q,"c":%q}`, key[2:b], key[b+3:c], key[c+3:])))
				cuts++
				if err == nil && located.Keys.Value(0) == key {
					taken++
				} else if err != nil && !errors.Is(err, fault.BadInput) {
					t.Fatal(err)
				}
			}
		}
		if taken > 1 || taken == 0 && cuts == 1 && !strings.Contains(key, NullPart) {
			t.Fatalf("of the %d rows with the key %q, %d were taken", cuts, key, taken)
		}
	})
}
