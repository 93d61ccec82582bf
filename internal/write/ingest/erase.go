package ingest

import (
	"context"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/write/keyed"
	"github.com/hudictl/hudictl/timeline"
)

// Erased is what Erase did, or in a dry run would do.
type Erased struct {
	keyed.Erased
	// Instant is empty if no row matched.
	Instant timeline.Time
	Files   int
	// Done is set if the write's id had been used, so that nothing was deleted now.
	Done *txn.Done
}

// Erase deletes the rows that match Request.Where. A nil error means that this is committed, or durably staged.
func Erase(ctx context.Context, client *txn.Client, req Request) (result Erased, err error) {
	if req.Where == "" {
		return result, fault.Usage.New("missing_argument", "say which rows to delete with --where; for all of them, --where true")
	}
	r := &run{Request: req, client: client, digest: digestOf(req.Where)}
	defer r.close(ctx)
	if result.Done, err = r.erase(ctx, &result); err != nil || result.Done == nil {
		return result, txn.Retryable(err)
	}
	return Erased{Instant: result.Done.Instant, Done: result.Done}, r.checkSameInput(ctx, result.Done)
}

func (r *run) erase(ctx context.Context, result *Erased) (*txn.Done, error) {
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
	erasure, err := keyed.NewErasure(ctx, base, r.keyedOptions(r.client))
	switch {
	case err != nil:
		return nil, err
	case r.DryRun:
		result.Erased, err = erasure.Preview(ctx)
		return nil, err
	case erasure.Claim.IsZero() && r.Writer.WriteID == "":
		return nil, nil
	}
	r.Writer.Replaces = erasure.Replaces()
	if done, err := r.begin(ctx, erasure.Claim); err != nil || done != nil {
		return done, err
	}
	outcome, erased, err := erasure.Write(ctx, r.writer)
	if err != nil {
		return r.writer.Explain(ctx, err)
	}
	// An id is recorded even so, or a later run with it would delete rows that came since.
	result.Erased = erased
	if len(outcome.Files)+len(outcome.Replaced) == 0 && r.Writer.WriteID == "" {
		return nil, nil
	}
	outcome.Rows, outcome.Digest = erased.Rows, r.digest
	result.Instant, result.Files = r.writer.Target().Instant(), len(outcome.Files)
	return r.writer.Finish(ctx, outcome)
}
