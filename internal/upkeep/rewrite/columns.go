package rewrite

import (
	"context"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/basefile"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/format/pqread"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/scan"
	"github.com/hudictl/hudictl/internal/protocol/datafile"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/store"
)

// Columns returns the table's own columns, which the new files get whatever those of the old ones were.
func Columns(ctx context.Context, snap *snapshot.Snapshot) (*schema.Schema, error) {
	columns, err := snap.Schema(ctx, "")
	if err == nil && columns == nil {
		err = fault.Refused.New("no_schema", "the table records no schema, so the columns of its new files are not known: write to it first")
	}
	return columns, err
}

// KeptColumns returns the columns whose values a row takes with it: some of the meta columns, and the table's own.
func KeptColumns(own *schema.Schema) *schema.Schema {
	return own.WithFields(slices.Delete(own.WithMeta().Fields, keptMeta, len(schema.MetaColumns)))
}

// NewCopier returns a copier for those units. Their first file tells whether rows have Flink's operation column.
func NewCopier(ctx context.Context, st *store.Store, snap *snapshot.Snapshot, target datafile.Target, units []Unit, opts Options) (*Copier, error) {
	own, err := Columns(ctx, snap)
	if err != nil {
		return nil, err
	}
	stored := own
	if len(units) > 0 {
		files := units[0].Files()
		changelog, err := hasOperations(ctx, st, files[0])
		if err != nil {
			return nil, err
		}
		if changelog {
			operation := schema.Field{Name: schema.OperationColumn, Type: schema.Of(schema.String), Nullable: true}
			stored = own.WithFields(append([]schema.Field{operation}, own.Fields...))
		}
	}
	return &Copier{
		target: target, read: KeptColumns(stored).Names(), memory: opts.Memory, progress: opts.Progress,
		scanner: func(ctx context.Context, options scan.Options) (*scan.Scanner, error) {
			return scan.New(ctx, st, snap.Config, snap.History, own, options)
		},
		format: func(options basefile.Options) *basefile.Format {
			return basefile.NewFormat(snap.Config, stored, options)
		},
	}, nil
}

// hasOperations reports whether a file has the sixth meta column of Flink's changelog mode.
// A table need not record that mode, so Hudi too goes by one of its files.
func hasOperations(ctx context.Context, st *store.Store, file fileview.File) (bool, error) {
	if file.IsLog() {
		blocks, err := logfile.Headers(ctx, st, file.Path, file.Size)
		return slices.ContainsFunc(blocks, func(b *logfile.Block) bool { return strings.Contains(b.Schema, `"`+schema.OperationColumn+`"`) }), err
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
