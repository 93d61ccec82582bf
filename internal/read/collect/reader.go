package collect

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/arrays"
	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/token"
	"github.com/hudictl/hudictl/internal/store"
)

// Batch is some rows, or none, and the token that follows them.
type Batch struct {
	Record arrow.RecordBatch
	Token  string
	// CaughtUp marks a batch without rows after which there is nothing more to read for now.
	CaughtUp bool
}

// Read gives the rows that the options ask for. The first batch has no rows, and tells the columns.
// Nothing is read further ahead of the caller than a few batches.
func Read(ctx context.Context, client *snapshot.Reader, options Options) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		r := &reader{client: client, options: options, yield: func(b Batch) bool { return yield(b, nil) }}
		if err := r.run(ctx); err != nil {
			yield(Batch{}, err)
		}
	}
}

// Count returns how many rows Read would give. It reads only footers where those can tell.
func Count(ctx context.Context, client *snapshot.Reader, options Options) (int64, error) {
	if options.Follow {
		return 0, fault.Usage.New("conflicting_flags", "--follow does not end, so it has no count")
	}
	r := &reader{client: client, options: options, counting: true, yield: func(Batch) bool { return true }}
	err := r.run(ctx)
	return r.rows, err
}

// errEnough unwinds a read whose caller wants no more.
var errEnough = errors.New("the caller has enough rows")

type reader struct {
	client   *snapshot.Reader
	options  Options
	counting bool
	yield    func(Batch) bool

	// token follows the last row that was given. It is only a query until begun.
	token  token.Token
	begun  bool
	rows   int64
	pinned *pinned
	// shape is the query on the newest schema that the read can reach.
	shape *shape
	told  map[string]bool
}

func (r *reader) run(ctx context.Context) (err error) {
	if r.token, r.begun, err = r.options.resume(); err != nil {
		return err
	}
	if err = r.pin(ctx); err == nil {
		err = r.mark(false)
	}
	for err == nil && r.options.Limit >= 0 {
		if err = r.catchUp(ctx); err != nil || !r.options.Follow {
			break
		}
		r.tellOnce("waiting", func() { r.client.Log.Info("up to date; waiting for the next commit", "code", "waiting") })
		err = r.await(ctx)
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (r *reader) catchUp(ctx context.Context) error {
	for {
		started, more := next(r.token, r.pinned.line, r.pinned.staged)
		if !more {
			return r.mark(true)
		}
		r.token = started
		if err := r.persist(ctx); err != nil {
			return err
		}
		r.token = finished(r.token)
		if err := r.mark(false); err != nil {
			return err
		}
	}
}

// persist reads the rest of the token's step. When a file vanishes under it, a fresh look at the table either
// finds the way on, as after an archive, or tells a clean or a rollback from damage.
func (r *reader) persist(ctx context.Context) error {
	const attempts = 4
	err := r.readStep(ctx, false)
	for attempt := 1; attempt < attempts && vanished(err); attempt++ {
		if r.options.Token == "" && (r.rows == 0 || r.counting) && r.token.Step != nil && r.token.Step.Kind == token.Snapshot {
			r.token, r.begun, r.rows = token.Token{Query: r.token.Query}, false, 0 // no row binds the read to that snapshot
		} else if r.counting && r.rows > 0 {
			break // a count takes slices out of their order, so one that has begun has no place to go on from
		}
		if err = r.pin(ctx); err == nil {
			err = r.readStep(ctx, true)
		}
	}
	return err
}

func vanished(err error) bool {
	return err != nil && (fault.IsMoved(err) || errors.Is(err, store.ErrNotFound) ||
		slices.Contains([]string{"missing_file", "staged_file_gone"}, fault.CodeOf(err)))
}

// mark gives the token without rows.
func (r *reader) mark(caughtUp bool) error {
	if !r.yield(Batch{r.shape.empty(), r.token.String(), caughtUp}) {
		return errEnough
	}
	return nil
}

// emit gives rows, as far as the limit allows. after returns the position that follows one of them.
func (r *reader) emit(record arrow.RecordBatch, after func(row int) token.Position) error {
	rows := record.NumRows()
	if left := r.options.Limit - r.rows; r.options.Limit > 0 && rows > left {
		// A slice would count its nulls at first use, in each of the goroutines that print it.
		columns, err := arrays.Take(record.Columns(), []arrays.Run{{Rows: int32(left)}})
		if err != nil {
			return err
		}
		record, rows = array.NewRecordBatch(record.Schema(), columns, left), left
	}
	if rows == 0 {
		return nil
	}
	step := *r.token.Step
	step.At = after(int(rows) - 1)
	r.token.Step, r.rows = &step, r.rows+rows
	if !r.yield(Batch{Record: record, Token: r.token.String()}) || r.rows == r.options.Limit {
		return errEnough
	}
	return nil
}

func (r *reader) tellOnce(topic string, tell func()) {
	if r.told == nil {
		r.told = map[string]bool{}
	}
	if !r.told[topic] {
		r.told[topic] = true
		tell()
	}
}
