package ingest

import (
	"context"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/write/keyed"
	"github.com/hudictl/hudictl/timeline"
)

// Deleted is what Delete did, or in a dry run would do.
type Deleted struct {
	keyed.Deleted
	// Instant is empty if no row matched.
	Instant timeline.Time
	Files   int
	// Done is set if the write's id had been used, so that nothing was deleted now.
	Done *txn.Done
}

// Delete deletes the rows that match Request.Where. A nil error means that this is committed, or durably staged.
func Delete(ctx context.Context, client *txn.Client, req Request) (result Deleted, err error) {
	if req.Where == "" {
		return result, fault.Usage.New("missing_argument",
			"say which rows to delete with --where; for all of them, --where true")
	}
	r := &run{Request: req, client: client, digest: digestOf(req.Where)}
	defer r.close(ctx)
	if result.Done, err = r.delete(ctx, &result); err != nil || result.Done == nil {
		return result, txn.Retryable(err)
	}
	return Deleted{Instant: result.Done.Instant, Done: result.Done}, r.checkSameInput(ctx, result.Done)
}

func (r *run) delete(ctx context.Context, result *Deleted) (*txn.Done, error) {
	if err := r.look(ctx); err != nil {
		return nil, err
	}
	if done, err := r.lookUpID(ctx); err != nil || done != nil {
		return done, err
	}
	base, err := baseOf(ctx, r.client, *r.snap, r.Writer.Pipeline)
	if err != nil {
		return nil, err
	}
	deletion, err := keyed.NewDeletion(ctx, base, r.keyedOptions(r.client))
	switch {
	case err != nil:
		return nil, err
	case r.DryRun:
		result.Deleted, err = deletion.Preview(ctx)
		return nil, err
	case deletion.Claim.IsZero() && r.Writer.WriteID == "":
		return nil, nil
	}
	r.Writer.Replaces = deletion.Replaces()
	if done, err := r.begin(ctx, deletion.Claim); err != nil || done != nil {
		return done, err
	}
	outcome, deleted, err := deletion.Write(ctx, r.writer)
	if err != nil {
		return r.writer.Explain(ctx, err)
	}
	result.Deleted = deleted
	// An id is recorded even if no row matched, or a later run with it would delete rows that came since.
	if len(outcome.Files)+len(outcome.Replaced) == 0 && r.Writer.WriteID == "" {
		return nil, nil
	}
	outcome.Rows, outcome.Digest = deleted.Rows, r.digest
	result.Instant, result.Files = r.writer.Target().Instant(), len(outcome.Files)
	return r.writer.Finish(ctx, outcome)
}
