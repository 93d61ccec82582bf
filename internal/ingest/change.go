package ingest

import (
	"context"

	"github.com/hudictl/hudictl/internal/config"
	"github.com/hudictl/hudictl/internal/coordinator"
	"github.com/hudictl/hudictl/internal/fault"
	"github.com/hudictl/hudictl/internal/input"
	"github.com/hudictl/hudictl/internal/insert"
	"github.com/hudictl/hudictl/internal/keys"
	"github.com/hudictl/hudictl/internal/rows"
	"github.com/hudictl/hudictl/internal/schema"
	"github.com/hudictl/hudictl/internal/txn"
)

// Change is a data path: it holds rows, and then makes the files that apply them.
type Change interface {
	// Add is safe for concurrent use.
	Add(ctx context.Context, batch rows.Batch) error
	Partitions() []string
	// Empty reports whether there is nothing to write.
	Empty() bool
	// Claim is zero for an append.
	Claim() coordinator.Claim
	// Write sets the outcome's Operation, Files and Replaced.
	Write(ctx context.Context, writer *txn.Writer) (txn.Outcome, error)
	Close()
}

// ChooseOp returns the request's operation on a table with or without a key.
func (r Request) ChooseOp(keyed bool) (string, error) {
	if r.Op == "insert" || r.Op == "" && !keyed {
		return "insert", nil
	}
	return "", fault.Refused.New("unsupported", "only --op insert is supported")
}

// Want says how the input is read for a table with those columns. They are nil while it has none.
func (r Request) Want(_ *config.Table, columns *schema.Schema) (input.Want, error) {
	return input.Want{Table: columns, AddColumns: r.AddColumns, Promote: r.AddColumns}, nil
}

// NewChange returns the data path for rows of those columns. The snapshot is nil while there is no table.
func (r Request) NewChange(ctx context.Context, client *txn.Client, snapshot *txn.Snapshot, cfg *config.Table, columns *schema.Schema) (Change, error) {
	buffer, err := insert.New(cfg, columns, insert.Options{Memory: r.Memory, NewID: client.NewID, Keys: KeyOptions(ctx, client, snapshot)})
	if err != nil {
		return nil, err
	}
	return appended{buffer}, nil
}

// NewLocator returns the generator that NewChange's data path finds keys and partitions with.
func (r Request) NewLocator(ctx context.Context, client *txn.Client, snapshot *txn.Snapshot, columns *schema.Schema) (*keys.Generator, error) {
	return keys.New(snapshot.Config, columns, KeyOptions(ctx, client, snapshot))
}

// appended puts every row in a new file group, whatever its key.
type appended struct{ *insert.Buffer }

func (a appended) Empty() bool { return a.Rows() == 0 }

func (a appended) Claim() coordinator.Claim { return coordinator.Claim{} }

func (a appended) Write(ctx context.Context, writer *txn.Writer) (txn.Outcome, error) {
	files, err := a.WriteFiles(ctx, writer.Target())
	return txn.Outcome{Operation: "INSERT", Files: files}, err
}

func (a appended) Close() { _ = a.Buffer.Close() }
