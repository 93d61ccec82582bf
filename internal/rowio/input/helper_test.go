package input

import (
	"bytes"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/format/rows"
	"github.com/hudictl/hudictl/internal/format/schema"
)

// result is an input that was read, with each row spelled as its values between bars.
type result struct {
	Summary
	rows   []string
	log    string
	starts int
}

func (r result) String() string { return r.Schema.String() + "\n" + strings.Join(r.rows, "\n") }

func spell(a arrow.Array, i int) string {
	if a.IsNull(i) {
		return "∅"
	}
	var parts []string
	switch a := a.(type) {
	case *array.Decimal128:
		return schema.DecimalText(a.Value(i).BigInt(), a.DataType().(arrow.DecimalType).GetScale())
	case *array.Timestamp:
		return a.Value(i).ToTime(arrow.Microsecond).Format("2006-01-02 15:04:05.999999")
	case *array.Struct:
		for j := range a.NumField() {
			parts = append(parts, spell(a.Field(j), i))
		}
		return "{" + strings.Join(parts, " ") + "}"
	case array.ListLike:
		for j, end := a.ValueOffsets(i); j < end; j++ {
			parts = append(parts, spell(a.ListValues(), int(j)))
		}
		return "[" + strings.Join(parts, " ") + "]"
	}
	return strings.Clone(a.ValueStr(i))
}

func spellRows(record arrow.RecordBatch) (lines []string) {
	for i := range int(record.NumRows()) {
		var cells []string
		for _, a := range record.Columns() {
			cells = append(cells, spell(a, i))
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return lines
}

func readFiles(t testing.TB, names []string, opts Options, want Want) (r result, err error) {
	t.Helper()
	var log bytes.Buffer
	opts.Log = slog.New(slog.NewTextHandler(&log, nil))
	source, err := Open(t.Context(), names, opts)
	if err != nil {
		return r, err
	}
	defer source.Close()
	var mu sync.Mutex
	var batches map[int64][]string
	r.Summary, err = source.Read(t.Context(), want, func(s *schema.Schema) (Sink, error) {
		batches, r.starts = map[int64][]string{}, r.starts+1
		return func(_ context.Context, b rows.Batch) error {
			if !b.Record.Schema().Equal(s.Arrow()) {
				t.Errorf("a batch has the schema %v, not %v", b.Record.Schema(), s)
			}
			mu.Lock()
			defer mu.Unlock()
			batches[b.Seq] = spellRows(b.Record)
			return nil
		}, nil
	})
	for i, seq := range slices.Sorted(maps.Keys(batches)) {
		r.rows = append(r.rows, batches[seq]...)
		if err == nil && int64(i) != seq {
			t.Errorf("batch %d has the number %d", i, seq)
		}
	}
	r.log = log.String()
	return r, err
}

func readText(t testing.TB, text string, opts Options, want Want) (result, error) {
	t.Helper()
	opts.Stdin = strings.NewReader(text)
	return readFiles(t, nil, opts, want)
}

func tableOf(t testing.TB, columns string) *schema.Schema {
	t.Helper()
	if columns == "" {
		return nil
	}
	s, err := schema.Parse(columns)
	if err != nil {
		t.Fatal(err)
	}
	return s
}
