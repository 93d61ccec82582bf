// Package table writes, commits, repairs and reads Apache Hudi tables, with no JVM and no daemon.
//
// A location is a directory, or a file:// or mem:// URL. Importing [github.com/hudictl/hudictl/table/stores] adds
// s3://, gs:// and azblob://. Any number of processes may use one table at once.
//
// [Create] and [Open] give a [Table], whose methods are the commands of hudictl. [Table.Write] commits rows, or stages
// them for [Table.Checkpoint] and [Table.Commit]. [Table.Collect] reads them as Arrow batches. [Write], [Stream],
// [Doctor] and [Repair] take a location, since the table may not exist yet, or be too damaged to open.
//
// Errors and warnings name an option by its flag, such as --as-of for AsOf.
package table

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/spill"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/julian"
	"github.com/hudictl/hudictl/internal/format/zone"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/store"
)

// The classes of error, by what the caller does next. Test for them with errors.Is.
var (
	ErrUsage          error = fault.Usage          // correct the call
	ErrBadInput       error = fault.BadInput       // correct the input; nothing was written
	ErrNoTable        error = fault.NoTable        // there is no table at the location
	ErrBusy           error = fault.Busy           // safe to retry unchanged
	ErrRefused        error = fault.Refused        // unsafe, unsupported, fenced or unconfirmed
	ErrHistoryChanged error = fault.HistoryChanged // what the caller built on is gone
	ErrUnknownOutcome error = fault.Unknown        // it may have happened: do as the message says
)

// Options says how a table is used. The zero value is ready.
type Options struct {
	// Logger gets notices and warnings.
	Logger *slog.Logger
	// LeaseWait bounds the wait for any one holder of the table's lease. It is a minute if zero.
	LeaseWait time.Duration
	// LeaseTTL is how long the lease and a writer last without renewal. It is 30 seconds if zero.
	LeaseTTL time.Duration
	// NoLease makes calls that only look attempt no write.
	NoLease bool
	// TimelineZone is the zone in which other engines write a table that does not say UTC, such as Asia/Tokyo or
	// +05:30. If it is empty, it is told from the table. A call that changes the table remembers it, and Calendar.
	TimelineZone string
	// Calendar is "legacy" if Spark writes the table in the rebase mode LEGACY, or "proleptic". Without it, a date
	// before 1582 or a time before 1900 is refused in a file that does not say which.
	Calendar string
	// Memory bounds the bytes that a call holds; past it rows spill to the temporary directory. It is 512 MiB if zero.
	Memory int64
	// Progress is called with running totals, from any goroutine.
	Progress func(Progress)
	// Confirm is asked before acknowledged rows are discarded, or another engine's instant is rolled back.
	// A nil error means yes. Without it, such a call is refused.
	Confirm func(question string) error
	// Intercept runs in place of each request to the store, and sends it by calling do.
	Intercept func(ctx context.Context, request Request, do func() error) error
}

// Request is one exchange with the store.
type Request = store.Request

// Progress is how far a long call has come.
type Progress struct {
	Phase string
	Rows  int64
	Bytes int64
	// TotalBytes is zero while it is not known.
	TotalBytes int64
}

// Table is an open table. Each call sees it as it is then. It is safe for concurrent use.
type Table struct {
	client *txn.Client
	opts   Options
}

// Open opens an existing table, and writes nothing.
func Open(ctx context.Context, location string, opts Options) (*Table, error) {
	t, err := locate(ctx, location, opts)
	if err != nil {
		return nil, err
	}
	cfg, err := t.client.Find(ctx)
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	if cfg.FromBackup {
		t.opts.Logger.Warn(config.Key+" is missing or damaged, so its backup was read: "+
			"`hudictl repair` writes it again", "code", "properties_backup")
	}
	return t, nil
}

// locate returns the table at a location, which may not exist.
func locate(ctx context.Context, location string, opts Options) (*Table, error) {
	given, err := zone.Parse(opts.TimelineZone)
	if err != nil && opts.TimelineZone != "" {
		return nil, fault.Usage.New("bad_flag_value", "--timeline-zone cannot be %q: "+
			"give a zone such as UTC or Europe/Berlin, or an offset such as +05:30", opts.TimelineZone)
	}
	calendar := julian.Calendar(opts.Calendar)
	if calendar != "" && calendar != julian.Legacy && calendar != julian.Proleptic {
		return nil, fault.Usage.New("bad_flag_value", "--calendar cannot be %q: give legacy or proleptic", calendar)
	}
	st, err := store.Open(ctx, location, store.Options{Intercept: opts.Intercept, Memory: spill.Bound(opts.Memory)})
	if err != nil {
		return nil, err
	}
	opts.Memory = st.Room().Working()
	if opts.Progress == nil {
		opts.Progress = func(Progress) {}
	}
	client := txn.New(st, snapshot.Options{
		Log: withoutSecrets(opts.Logger), LeaseTTL: opts.LeaseTTL, LeaseWait: opts.LeaseWait, NoLease: opts.NoLease,
		Zone: given, Calendar: calendar, Sources: snapshot.SourcesOf(ctx),
	})
	opts.Logger = client.Log
	return &Table{client: client, opts: opts}, nil
}

// Location returns the table's absolute path, or its URL without the query.
func (t *Table) Location() string { return t.client.Store.Location() }

// Close frees the table's connections.
func (t *Table) Close() error { return t.client.Store.Close() }

// listOf returns a copy that is never nil, so that JSON has [] and not null.
func listOf[T any](items []T) []T { return append([]T{}, items...) }

// progress returns the callback for the rows of one phase.
func (t *Table) progress(phase string) func(rows int64) {
	return func(rows int64) { t.opts.Progress(Progress{Phase: phase, Rows: rows}) }
}

// confirming runs call unconfirmed, and again if it needs a confirmation and gets one.
// The question is asked between the two, when the lease is not held.
func (t *Table) confirming(call func(confirmed bool) error) error {
	err := call(false)
	if err == nil || fault.CodeOf(err) != coordinator.CodeNeedsConfirmation || t.opts.Confirm == nil {
		return err
	}
	if err := t.opts.Confirm(err.Error()); err != nil {
		return err
	}
	return call(true)
}
