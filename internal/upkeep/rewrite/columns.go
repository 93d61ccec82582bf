package rewrite

import (
	"context"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/format/pqread"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/store"
)

// Columns returns the table's own columns, which the new files get whatever those of the old ones were.
func Columns(ctx context.Context, snap *snapshot.Snapshot) (*schema.Schema, error) {
	columns, err := snap.Schema(ctx, "")
	if err == nil && columns == nil {
		err = fault.Refused.New("no_schema",
			"the table records no schema, so the columns of its new files are not known: write to it first")
	}
	return columns, err
}

// KeptColumns returns the columns whose values a row takes with it: some of the meta columns, and the table's own.
func KeptColumns(own *schema.Schema) *schema.Schema {
	return own.WithFields(slices.Delete(own.WithMeta().Fields, keptMeta, len(schema.MetaColumns)))
}

// hasOperations reports whether a file has the sixth meta column of Flink's changelog mode.
// A table need not record that mode, so Hudi too goes by one of its files.
func hasOperations(ctx context.Context, st *store.Store, file fileview.File) (bool, error) {
	if file.IsLog() {
		blocks, err := logfile.Headers(ctx, st, file.Path, file.Size)
		hasColumn := func(b *logfile.Block) bool { return strings.Contains(b.Schema, `"`+schema.OperationColumn+`"`) }
		return slices.ContainsFunc(blocks, hasColumn), err
	}
	reader, err := st.NewReader(ctx, file.Path, file.Size)
	if err != nil {
		return false, err
	}
	defer reader.Close()
	base, err := pqread.Open(pqread.Source{ReaderAt: reader, Name: file.Path, Size: file.Size, Remote: !st.IsLocal()})
	if err != nil {
		return false, err
	}
	return slices.Contains(base.Names(), schema.OperationColumn), nil
}
