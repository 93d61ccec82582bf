package upkeep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hudictl/hudictl/internal/protocol/admin"
	"github.com/hudictl/hudictl/internal/protocol/clean"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/upkeep/cluster"
	"github.com/hudictl/hudictl/internal/upkeep/compact"
	"github.com/hudictl/hudictl/internal/upkeep/rewrite"
	"github.com/hudictl/hudictl/timeline"
)

// Options configure a round of upkeep.
type Options struct {
	Policy clean.Policy
	// Wait bounds the wait for writers of a partition that is due. Without it, the next round takes that partition.
	Wait   time.Duration
	Memory int64
}

// Done is what a round did.
type Done struct {
	Compacted, Clustered []timeline.Time
	Cleaned              txn.Cleaned
	Archived             txn.Archived
}

// Run does what is due. A step that fails does not keep the later ones from running.
func Run(ctx context.Context, client *txn.Client, opts Options) (Done, error) {
	r := round{Options: opts, client: client}
	if err := r.look(ctx); err != nil {
		return Done{}, err
	}
	var failures []error
	for _, step := range []func(context.Context) error{r.rewrite, r.clean, r.move, r.archive} {
		if ctx.Err() == nil {
			failures = append(failures, step(ctx))
		}
	}
	return r.done, errors.Join(failures...)
}

type round struct {
	Options
	client *txn.Client
	table  listed
	// whole says that the store has listed the whole table, as a clean needs.
	whole bool
	done  Done
}

func (r *round) look(ctx context.Context) error {
	snap, err := r.client.Peek(ctx)
	if err != nil {
		return err
	}
	table, whole, err := listIfDue(ctx, snap, r.Policy)
	if err == nil {
		r.table, r.whole = table, whole
	}
	return err
}

func (r *round) rewrite(ctx context.Context) error {
	compactions, clusterings, err := r.table.rewrites(ctx)
	if err != nil {
		return err
	}
	plans, err := r.table.Plans(ctx)
	if err != nil {
		return err
	}
	var compacting, clustering error
	if len(compactions) > 0 || abandoned(plans, false) {
		var done rewrite.Result
		done, compacting = compact.Run(ctx, r.client, r.confinedTo(compactions))
		r.done.Compacted = instantsOf(done)
	}
	if len(clusterings) > 0 || abandoned(plans, true) {
		var done rewrite.Result
		done, clustering = cluster.Run(ctx, r.client, cluster.Options{Options: r.confinedTo(clusterings)})
		r.done.Clustered = instantsOf(done)
	}
	if len(r.done.Compacted)+len(r.done.Clustered) > 0 {
		err = r.look(ctx)
	}
	return errors.Join(during("compact", compacting), during("cluster", clustering), err)
}

func (r *round) confinedTo(units []rewrite.Unit) rewrite.Options {
	return rewrite.Options{Due: true, Partitions: rewrite.PartitionsOf(units), Wait: r.Wait, Memory: r.Memory}
}

func instantsOf(done rewrite.Result) (instants []timeline.Time) {
	for _, plan := range done.Plans {
		instants = append(instants, plan.Instant)
	}
	return instants
}

func (r *round) clean(ctx context.Context) error {
	if !r.whole {
		return nil
	}
	plan, err := r.table.clean(ctx, r.Policy)
	if err == nil {
		r.done.Cleaned, err = admin.CleanAsPlanned(ctx, r.client, r.table.Planner, plan)
	}
	if err == nil {
		err = r.table.noteCleaned(ctx, r.Policy)
	}
	return during("clean", err)
}

// move frees a long timeline of the replacecommits that hold archiving back.
func (r *round) move(ctx context.Context) error {
	before, due := clean.MoveBound(r.table.History.Active)
	if !due {
		return nil
	}
	moved, err := admin.MoveReplaced(ctx, r.client, r.table.Planner, before, r.Memory)
	if moved && err == nil {
		err = r.look(ctx)
	}
	return during("move replaced files", err)
}

func (r *round) archive(ctx context.Context) error {
	due, err := admin.DueArchive(ctx, r.table.Planner)
	if err == nil && len(due.Instants) > 0 {
		r.done.Archived, err = admin.ArchiveBatch(ctx, r.client)
	}
	return during("archive", err)
}

func during(step string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", step, err)
}
