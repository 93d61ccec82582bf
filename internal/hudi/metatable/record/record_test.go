package record

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/avro"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/hfile"
	"github.com/hudictl/hudictl/internal/testkit/fuzztest"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

func codecOf(t testing.TB, tableVersion int) *Codec {
	codec, err := NewCodec(DefaultSchema(config.Version(tableVersion)))
	must.Do(t, err)
	return codec
}

func ranged(low, high Value) Record {
	return Record{Key: "k", Type: TypeColumnStats, Stats: &Stats{File: "f", Column: "c", Min: low, Max: high, Values: 3,
		Nulls: 1, Size: 20, RawSize: 30}}
}

func long(n int64) Value      { return Value{Wrapper: Long, Int: n} }
func double(x float64) Value  { return Value{Wrapper: Double, Float: x} }
func decimal(n int64) Value   { return Value{Wrapper: Decimal, Text: DecimalText(big.NewInt(n))} }
func text(value string) Value { return Value{Wrapper: String, Text: value} }

var samples = []Record{
	PartitionList([]string{"", "city=lima"}, []string{"city=oslo"}),
	FileList("city=lima", map[string]int64{"a.parquet": 7}, []string{"b.parquet"}),
	ranged(Value{}, Value{}),
	ranged(Value{Wrapper: Boolean}, Value{Wrapper: Boolean, Int: 1}),
	ranged(Value{Wrapper: Float, Float: -1.5}, double(math.Inf(1))),
	ranged(Value{Wrapper: Date, Int: -1}, long(math.MaxInt64)),
	ranged(decimal(-129), text("é")),
	ranged(Value{Wrapper: Bytes, Text: "\x00\xff"}, text("cut in a character: \xc3")),
	ranged(Value{Wrapper: Int, Int: math.MinInt32}, Value{Wrapper: TimeMicros, Int: 86_399_999_999}),
	PartitionList(nil, nil),
}

func TestRecordsComeBackAndFitTheUnchangedSchema(t *testing.T) {
	for _, version := range []int{6, 8, 9} {
		codec := codecOf(t, version)
		for _, want := range samples {
			cells, err := codec.Cells([]Record{want})
			must.Do(t, err)
			if got, err := codec.Decode(cells[0]); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("version %d: got %+v and the error %v, want %+v", version, got, err, want)
			}
			var value map[string]any
			if rest, err := avro.MustParse(codec.Schema()).Decode(cells[0].Value, &value); err != nil || len(rest) > 0 ||
				value["type"] != int32(want.Type) {
				t.Errorf("version %d: %+v was read as %v: %v", version, want, value, err)
			}
		}
		if commit := codec.CommitSchema(); strings.Contains(commit, "_hoodie_") ||
			!strings.Contains(avro.MustParse(commit).String(), "filesystemMetadata") {
			t.Errorf("the commit's schema is %s", commit)
		}
	}
}

func TestWhatHudiCouldNotReadIsNotWritten(t *testing.T) {
	typed := ranged(long(1), long(2))
	typed.Stats.Type.Ordinal = OrdinalLong
	for _, r := range []Record{typed, ranged(Value{Wrapper: LocalDate}, Value{}), {Key: "k", Type: 5},
		FileList("", map[string]int64{"empty": 0}, nil)} {
		if _, err := codecOf(t, 6).Cells([]Record{r}); err == nil {
			t.Errorf("%+v was written", r)
		}
	}
}

// To take such a bound for null would hide rows.
func TestABoundOfAnUnknownKindIsDamage(t *testing.T) {
	cell := must.Get(codecOf(t, 9).Cells([]Record{ranged(long(1), long(2))}))[0]
	later := must.Get(NewCodec(strings.ReplaceAll(DefaultSchema(9), "LongWrapper", "HugeWrapper")))
	if r, err := later.Decode(cell); err == nil {
		t.Errorf("got %v", r.Stats)
	}
}

func TestListsMergeNameByName(t *testing.T) {
	first := FileList("", map[string]int64{"grows": 1, "stays": 9, "goes": 1}, []string{"returns", "twice"})
	cells, err := codecOf(t, 9).Cells([]Record{first, FileList("", map[string]int64{"grows": 2, "stays": 3, "returns": 4},
		[]string{"goes", "twice", "unknown"})})
	must.Do(t, err)
	got, err := codecOf(t, 9).Decode(cells[0])
	live := map[string]int64{"grows": 2, "stays": 9, "returns": 4}
	if want := FileList("", live, []string{"twice", "unknown"}); err != nil || len(cells) != 1 ||
		!reflect.DeepEqual(got, want) {
		t.Errorf("got %v and the error %v, want %v", got, err, want)
	}
	if !reflect.DeepEqual(got.WithoutTombstones(), FileList("", live, nil)) || got.Gone() ||
		!FileList("", nil, []string{"a"}).Gone() {
		t.Errorf("the tombstones of %v count", got)
	}
	if first.Files["grows"].Size != 1 {
		t.Error("encoding changed its argument")
	}
}

func TestStatisticsWidenUnlessTightOrDeleted(t *testing.T) {
	for _, c := range []struct {
		older, newer Record
		want         string
	}{
		{ranged(long(1), long(5)), ranged(long(3), long(9)), "1 to 9, 2 of 6 null"},
		{ranged(long(1), long(5)), ranged(Value{}, Value{}), "1 to 5, 2 of 6 null"},
		{ranged(Value{Wrapper: Int, Int: -1}, Value{Wrapper: Int, Int: 9}), ranged(double(0.5), double(2)),
			"-1 to 9, 2 of 6 null"},
		{ranged(double(1), double(math.NaN())), ranged(double(0), double(math.Inf(1))), "0 to NaN, 2 of 6 null"},
		{ranged(decimal(-129), decimal(127)), ranged(decimal(-1), decimal(128)), "-129e-15 to 128e-15, 2 of 6 null"},
		{ranged(text("a"), text("😀")), ranged(text("Z"), text("ｚ")), `"Z" to "😀", 2 of 6 null`},
		{ranged(long(1), long(5)), Record{Type: TypeColumnStats, Stats: &Stats{Min: long(3), Max: long(3), Tight: true}},
			"3 to 3, 0 of 0 null"},
		{Record{Type: TypeColumnStats, Stats: &Stats{Min: long(0), Max: long(0), Deleted: true}}, ranged(long(1), long(5)),
			"1 to 5, 1 of 3 null"},
		{ranged(long(1), long(5)), Record{Type: TypeColumnStats, Stats: &Stats{Deleted: true}}, "no range, 0 of 0 null"},
	} {
		if got := Merge(c.older, c.newer).Stats.String(); got != c.want {
			t.Errorf("%v and %v: got %s, want %s", c.older.Stats, c.newer.Stats, got, c.want)
		}
	}
}

func TestDecimalsAreAsShortAsJavaMakesThem(t *testing.T) {
	for n, want := range map[int64]string{0: "\x00", -1: "\xff", 127: "\x7f", 128: "\x00\x80", -128: "\x80",
		-129: "\xff\x7f"} {
		if got := decimal(n); got.Text != want || got.Unscaled().Int64() != n {
			t.Errorf("%d: got %q", n, got.Text)
		}
	}
}

func TestKeys(t *testing.T) {
	if got := PartitionStatsKey("name", ""); got != "F5SYxeUa1U8="+shortHash(".") {
		t.Errorf("got the key %s", got)
	}
	// Java hashes this text to the least int, whose absolute value does not fit one.
	if got := Group("polygenelubricants", 10); got != 8 {
		t.Errorf("got the group %d", got)
	}
}

func FuzzRecord(f *testing.F) {
	for _, r := range samples {
		cells, err := codecOf(f, 9).Cells([]Record{r})
		must.Do(f, err)
		for cut := range len(cells[0].Value) + 1 {
			f.Add(DefaultSchema(9), cells[0].Value[:cut])
		}
	}
	f.Add(`{"type":"record","name":"HoodieMetadataRecord","fields":[{"name":"a","type":"HoodieMetadataRecord"}]}`,
		[]byte{})
	const root = `{"type":"record","name":"HoodieMetadataRecord","fields":[{"name":"a","type":%s}]}`
	f.Add(fmt.Sprintf(root, `{"type":"array","items":"null"}`), append(binary.AppendVarint(nil, 1<<60), 0))
	doubling := recordOf("R0", required("a", `"null"`)) // each level holds the last twice, and none takes a byte
	for level := range 60 {
		doubling = recordOf(fmt.Sprint("R", level+1), required("a", doubling), required("b", fmt.Sprintf(`"R%d"`, level)))
	}
	f.Add(fmt.Sprintf(root, doubling), []byte{})
	f.Fuzz(func(t *testing.T, avroSchema string, value []byte) {
		defer codecs.Delete(avroSchema)
		var codec *Codec
		var r Record
		fuzztest.Bounded(t, len(avroSchema)+len(value), func() {
			codec, _ = NewCodec(avroSchema)
			if codec != nil {
				r, _ = codec.Decode(hfile.Cell{Key: "k", Value: value})
			}
		})
		if codec == nil {
			return
		}
		if cells, err := codec.Cells([]Record{r}); err == nil && avroSchema == DefaultSchema(9) {
			again, err := codec.Decode(cells[0])
			must.Do(t, err)
			// The order of a list's names is free.
			if twice, err := codec.Cells([]Record{again}); err != nil || len(twice[0].Value) != len(cells[0].Value) ||
				len(r.Files) < 2 && !bytes.Equal(twice[0].Value, cells[0].Value) {
				t.Errorf("%+v came back as %+v: %v", r, again, err)
			}
		}
	})
}
