package scan_test

import (
	"testing"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/hudi/scan"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

type testTable struct {
	store  *store.Store
	config *config.Table
}

type readRow struct {
	values   map[string]any
	slice    int
	position int64
}

func openTable(t testing.TB, location string) *testTable {
	return openTableWith(t, location, store.Options{})
}

func openTableWith(t testing.TB, location string, options store.Options) *testTable {
	st, err := store.Open(t.Context(), location, options)
	must.Do(t, err)
	t.Cleanup(func() { _ = st.Close() })
	cfg, err := config.Load(t.Context(), st)
	must.Do(t, err)
	return &testTable{st, cfg}
}

func (table *testTable) history(t testing.TB) *history.History {
	h, err := history.Load(t.Context(), table.store, table.config)
	must.Do(t, err)
	return h
}

func (table *testTable) scanner(t testing.TB, view fileview.Options,
	options scan.Options) (*scan.Scanner, []fileview.Slice, error) {
	h := table.history(t)
	files, err := fileview.Load(t.Context(), table.store, table.config, h, view)
	if err != nil {
		return nil, nil, err
	}
	columns, at, err := scan.TableSchema(t.Context(), table.config, h, view.Include)
	if err != nil {
		return nil, nil, err
	}
	options.SchemaAt = at
	scanner, err := scan.New(t.Context(), table.store, table.config, h, columns, options)
	return scanner, files.Slices(), err
}

func (table *testTable) read(t testing.TB, view fileview.Options, options scan.Options) ([]readRow, error) {
	scanner, slices, err := table.scanner(t, view, options)
	if err != nil {
		return nil, err
	}
	return readFrom(t, scanner, slices, 0)
}

func readFrom(t testing.TB, scanner *scan.Scanner, slices []fileview.Slice, from int64) ([]readRow, error) {
	var rows []readRow
	for batch, err := range scanner.Batches(t.Context(), slices, from) {
		if err != nil {
			return nil, err
		}
		for i := range int(batch.Record.NumRows()) {
			row := readRow{map[string]any{}, batch.Slice, batch.Position(i)}
			for c, column := range batch.Record.Columns() {
				row.values[batch.Record.ColumnName(c)] = spell(column, i)
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func texts(rows []readRow) []string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = canonical(row.values)
	}
	return lines
}

func sameRows(t testing.TB, what string, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s: got %d rows, want %d; row %d:\n got %s\nwant %s", what, len(got), len(want), i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: got %d rows, want %d", what, len(got), len(want))
	}
}
