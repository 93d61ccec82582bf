package logfile

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/twmb/avro"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/testkit/fuzztest"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

const everyType = `{"type":"record","name":"r","fields":[
	{"name":"flag","type":"boolean"},
	{"name":"small","type":["int","null"]},
	{"name":"big","type":["null","long"]},
	{"name":"single","type":"float"},
	{"name":"real","type":["null","double"]},
	{"name":"text","type":["null","string"]},
	{"name":"raw","type":"bytes"},
	{"name":"pair","type":{"type":"fixed","name":"pair","size":2}},
	{"name":"suit","type":{"type":"enum","name":"suit","symbols":["clubs","hearts"]}},
	{"name":"price","type":{"type":"fixed","name":"price","size":5,"logicalType":"decimal","precision":10,"scale":2}},
	{"name":"cost","type":{"type":"bytes","logicalType":"decimal","precision":30,"scale":1}},
	{"name":"day","type":{"type":"int","logicalType":"date"}},
	{"name":"moment","type":{"type":"long","logicalType":"timestamp-millis"}},
	{"name":"grid","type":["null",{"type":"array","items":{"type":"array","items":["int","null"]}}]},
	{"name":"homes","type":{"type":"map","values":["null",
		{"type":"record","name":"home","fields":[{"name":"zip","type":"string"}]}]}}]}`

const everyValue = `[
	{"flag":true,"small":-7,"big":null,"single":1.5,"real":-0.25,"text":"naïve","raw":"AAE=","pair":"YWI=",
	 "suit":"hearts","price":"-12.50",
	 "cost":"-12.8","day":"1969-12-31","moment":"2026-01-02T03:04:05.678Z","grid":[[1,null],[]],
	 "homes":[{"key":"a","value":{"zip":"00501"}},{"key":"b","value":null}]},
	{"flag":false,"small":null,"big":123456789012,"single":0,"real":null,"text":null,"raw":"","pair":"AAA=",
	 "suit":"clubs","price":"99999999.99",
	 "cost":"12.8","day":"2026-01-02","moment":"1969-12-31T23:59:59.999Z","grid":null,"homes":[]}]`

var someDeletes = []Delete{
	{Key: "none", Partition: "city=lima"},
	{Key: "long", Order: []any{int64(0)}},
	{Key: "text", Order: []any{"é"}},
	{Key: "decimal", Order: []any{decimal128.FromI64(-129)}},
	{Key: "several", Order: []any{int32(0), true, 1.5, float32(2.5), []byte{1}}},
}

func sampleRows(t testing.TB) (*Encoder, arrow.RecordBatch) {
	encoder, err := NewEncoder(everyType)
	must.Do(t, err)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, encoder.stored.Arrow(), strings.NewReader(everyValue))
	must.Do(t, err)
	return encoder, record
}

func sampleLog(t testing.TB) []byte {
	encoder, record := sampleRows(t)
	data, err := encoder.AppendRows(nil, "001", record)
	must.Do(t, err)
	return append(AppendDeletes(data, "002", everyType, someDeletes), RollbackBlock("004", "003")...)
}

func blocksOf(t testing.TB, data []byte) []*Block {
	blocks, err := (&File{ReaderAt: bytes.NewReader(data), Name: "some.log", Size: int64(len(data))}).Blocks()
	must.Do(t, err)
	return blocks
}

func TestAnotherAvroReaderReadsOurRows(t *testing.T) {
	want := []string{
		"map[big:<nil> cost:-64/5 day:1969-12-31 00:00:00 +0000 UTC flag:true grid:[[1 <nil>] []] " +
			"homes:map[a:map[zip:00501] b:<nil>] moment:2026-01-02 03:04:05.678 +0000 UTC pair:[97 98] price:-25/2 raw:[0 1] " +
			"real:-0.25 single:1.5 small:-7 suit:hearts text:naïve]",
		"map[big:123456789012 cost:64/5 day:2026-01-02 00:00:00 +0000 UTC flag:false grid:<nil> homes:map[] " +
			"moment:1969-12-31 23:59:59.999 +0000 UTC pair:[0 0] price:9999999999/100 raw:[] real:<nil> single:0 small:<nil> " +
			"suit:clubs text:<nil>]",
	}
	var got []string
	for record, err := range blocksOf(t, sampleLog(t))[0].Records() {
		must.Do(t, err)
		var value any
		_, err := avro.MustParse(everyType).Decode(record, &value)
		must.Do(t, err)
		got = append(got, fmt.Sprint(value))
	}
	if !slices.Equal(got, want) {
		t.Errorf("\n got %q\nwant %q", got, want)
	}
}

func TestEachColumnIsDecodedWhileTheOthersAreSkipped(t *testing.T) {
	encoder, record := sampleRows(t)
	block := blocksOf(t, sampleLog(t))[0]
	for i, want := range record.Columns() {
		var got arrow.Array
		for batch, err := range block.Batches(encoder.stored, []int{i}) {
			must.Do(t, err)
			got = batch[0]
		}
		if got == nil || !array.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", record.ColumnName(i), got, want)
		}
	}
}

func TestALargeBlockComesInBatches(t *testing.T) {
	encoder, record := sampleRows(t)
	data, err := encoder.AppendRows(nil, "001", slices.Repeat([]arrow.RecordBatch{record}, batchRows+1)...)
	must.Do(t, err)
	var sizes []int
	for batch, err := range blocksOf(t, data)[0].Batches(encoder.stored, []int{5}) {
		must.Do(t, err)
		sizes = append(sizes, batch[0].Len()-batch[0].NullN())
	}
	if want := []int{batchRows / 2, batchRows / 2, 1}; !slices.Equal(sizes, want) {
		t.Errorf("got %v values, want %v", sizes, want)
	}
}

func TestDeletesAndCommands(t *testing.T) {
	blocks := blocksOf(t, sampleLog(t))
	var got []Delete
	must.Do(t, blocks[1].EachDelete(func(entry Delete) error { got = append(got, entry); return nil }))
	if !reflect.DeepEqual(got, someDeletes) {
		t.Errorf("got %v, want %v", got, someDeletes)
	}
	if command := blocks[2]; command.Kind != Command || command.Instant != "004" || command.Target != "003" {
		t.Errorf("got the command %+v", command)
	}
	// The size of the command block that Hudi writes.
	if size := len(RollbackBlock("20240418173551906", "20240418173550988")); size != 105 {
		t.Errorf("a command block has %d bytes", size)
	}
}

func TestValuesThatTheSchemaForbidsAreNotWritten(t *testing.T) {
	for _, change := range [][2]string{{`"hearts"`, `"spades"`}, {`"YWI="`, `"YQ=="`}, {`"flag":true`, `"flag":null`}} {
		encoder, record := sampleRows(t)
		loose := record.Schema().Fields()
		loose[0].Nullable = true
		record, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(loose, nil),
			strings.NewReader(strings.Replace(everyValue, change[0], change[1], 1)))
		must.Do(t, err)
		if _, err := encoder.AppendRows(nil, "001", record); err == nil {
			t.Errorf("%s was written", change[1])
		}
	}
}

// TestATornBlockHidesNoOther cuts a log at every byte, as a writer that died would, and appends to it.
func TestATornBlockHidesNoOther(t *testing.T) {
	data := sampleLog(t)
	whole := blocksOf(t, data)
	for cut := range int64(len(data)) {
		var want []Kind
		for _, block := range whole {
			if block.End <= cut {
				want = append(want, block.Kind)
			} else if block.Start < cut {
				want = append(want, Corrupt)
			}
		}
		var got []Kind
		for _, block := range blocksOf(t, append(data[:cut:cut], RollbackBlock("006", "005")...)) {
			got = append(got, block.Kind)
		}
		want = append(want, Command)
		if !slices.Equal(got, want) {
			t.Fatalf("cut at %d: got %v, want %v", cut, got, want)
		}
	}
}

type failingReader struct{ err error }

func (r failingReader) ReadAt([]byte, int64) (int, error) { return 0, r.err }

func TestAFailingStoreIsNotACorruptBlock(t *testing.T) {
	down := errors.New("down")
	if _, err := (&File{ReaderAt: failingReader{down}, Size: 100}).Blocks(); !errors.Is(err, down) {
		t.Errorf("got %v", err)
	}
}

// checkAnyBytes holds for any content: the blocks cover the file, and a failure to decode one names the file.
func checkAnyBytes(t *testing.T, data []byte) {
	var end int64
	var blocks []*Block
	fuzztest.Bounded(t, len(data), func() { blocks = blocksOf(t, data) })
	for _, block := range blocks {
		if block.Start != end || block.End <= end {
			t.Fatalf("a block from %d to %d follows byte %d", block.Start, block.End, end)
		}
		end = block.End
		_ = fuzztest.Read(t, "some.log", len(data), func() error { return decodeAll(block) })
	}
	if end != int64(len(data)) {
		t.Fatalf("the blocks end at %d of %d bytes", end, len(data))
	}
}

func decodeAll(block *Block) error {
	if block.Kind == Deletes {
		return block.EachDelete(func(Delete) error { return nil })
	}
	stored, err := schema.ParseStored(block.Schema)
	if block.Kind != Avro || err != nil || len(stored.Fields) == 0 {
		return nil
	}
	fields := make([]int, len(stored.Fields))
	for i := range fields {
		fields[i] = i
	}
	for _, err := range block.Batches(stored, fields) {
		if err != nil {
			return err
		}
	}
	return nil
}

func TestDamagedBytes(t *testing.T) {
	data, rng := sampleLog(t), rand.New(rand.NewPCG(1, 0))
	for _, block := range blocksOf(t, data) {
		for at := block.contentFrom - 8; at < block.End; at++ {
			for _, value := range []byte{0xff, byte(rng.Uint32())} {
				damaged := bytes.Clone(data)
				damaged[at] = value
				checkAnyBytes(t, damaged)
			}
		}
	}
}

func TestNoLengthIsTrusted(t *testing.T) { fuzztest.Lengths(t, sampleLog(t), checkAnyBytes) }

func FuzzLog(f *testing.F) {
	f.Add(sampleLog(f))
	f.Add(AppendDeletes(nil, "002", "", someDeletes))
	f.Fuzz(checkAnyBytes)
}
