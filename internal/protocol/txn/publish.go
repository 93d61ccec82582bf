package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/report"
	"github.com/hudictl/hudictl/markers"
	"github.com/hudictl/hudictl/timeline"
)

// commitPlan is a commit that has passed every check, and awaits its decision.
type commitPlan struct {
	instant timeline.Time
	content coordinator.Decision
	// followUp is an empty commit with the new schema. Readers take the schema of the greatest instant,
	// so without it a late commit's new column would stay hidden.
	followUp *coordinator.Decision
}

// planCommit checks an instant whose reports are final, and deletes its stray files.
func (tx *Tx) planCommit(ctx context.Context, instant *coordinator.Instant, bodies []*report.Report) (commitPlan, error) {
	commit := report.Combine(instant.Action, bodies)
	var marked, markerKeys []string
	markersRead := parallel.Start(func() (err error) {
		marked, markerKeys, err = tx.marked(ctx, instant.Time, instant.IsService())
		return err
	})
	// This only fills the history's cache, for planContent.
	schemaRead := parallel.Start(func() error { _, err := tx.History.Schema(ctx); return err })
	defer func() { _, _ = markersRead(), schemaRead() }()
	if err := tx.checkIntact(ctx, instant, commit.Files()); err != nil {
		return commitPlan{}, err
	}
	for _, body := range bodies {
		if err := tx.checkBasis(ctx, instant, body); err != nil {
			return commitPlan{}, err
		}
	}
	if instant.IsService() {
		if err := tx.checkPlanHolds(ctx, instant); err != nil {
			return commitPlan{}, err
		}
	}
	if err := cmp.Or(tx.checkRivalsOf(ctx, instant), schemaRead(), markersRead()); err != nil {
		return commitPlan{}, err
	}
	plan, err := tx.planContent(ctx, instant, commit, report.Schemas(bodies)...)
	if err == nil {
		err = tx.reconcile(ctx, instant, marked, commit.Files())
	}
	if err == nil {
		tx.markerKeys = markerKeys
		err = tx.beforeCommit(ctx, instant.Time, commit)
	}
	return plan, err
}

// planContent completes a commit's record with what depends on the timeline as it is now.
func (tx *Tx) planContent(ctx context.Context, instant *coordinator.Instant, commit timeline.Commit, schemas ...string) (commitPlan, error) {
	plan := commitPlan{instant: instant.Time}
	current, merged, err := tx.SchemaAfter(ctx, schemas...)
	if err != nil {
		return plan, err
	}
	origin := Origin{Pipeline: instant.Pipeline, Checkpoint: instant.Checkpoint, Progress: instant.After}
	for _, entry := range instant.Reports {
		origin.WriteIDs = append(origin.WriteIDs, entry.WriteID)
	}
	if plan.content, err = tx.encode(ctx, instant.Time, commit, merged, origin); err != nil {
		return plan, err
	}
	completed := tx.History.Active.Writes().Completed()
	if merged == current || len(completed) == 0 || completed[len(completed)-1].Time < instant.Time {
		return plan, nil
	}
	followUp, err := tx.encodeEmpty(ctx, merged)
	plan.followUp = &followUp
	return plan, err
}

// maxInline is the largest completed file that is kept in the state itself, which saves a small commit three requests.
const maxInline = 16 << 10

func (tx *Tx) encode(ctx context.Context, instant timeline.Time, commit timeline.Commit, schema string, origin Origin) (coordinator.Decision, error) {
	if schema != "" {
		commit.Extra[timeline.SchemaKey] = schema
	}
	if err := tx.Stamp(ctx, commit.Extra, origin); err != nil {
		return coordinator.Decision{}, err
	}
	content, err := tx.Config.EncodeRecord(&commit)
	if err != nil || len(content) <= maxInline || instant == "" {
		return coordinator.Decision{Content: content}, err
	}
	key := report.Dir(instant) + "commit-" + tx.client.NewID()
	return coordinator.Decision{ContentKey: key}, tx.client.Store.Put(ctx, key, content)
}

func (tx *Tx) encodeEmpty(ctx context.Context, schema string) (coordinator.Decision, error) {
	return tx.encode(ctx, "", report.Combine(tx.Config.WriteAction(), nil), schema, Origin{})
}

// decide is the part of a swap that makes the plan irrevocable.
func (p commitPlan) decide(tx *Tx, s *coordinator.State) error {
	if err := s.Commit(p.instant, p.content, tx.Moment()); err != nil || p.followUp == nil {
		return err
	}
	return s.CommitEmpty(tx.Config.WriteAction(), *p.followUp, tx.Moment())
}

// publishDecided carries out the commits that this hold has just decided.
func (tx *Tx) publishDecided(ctx context.Context) error {
	for _, instant := range tx.State.Instants() {
		if instant.Phase == coordinator.Committing {
			if err := tx.publish(ctx, instant.Time); err != nil {
				return err
			}
		}
	}
	return nil
}

// publish creates the completed file of a decided commit: the one write that makes its rows visible.
func (tx *Tx) publish(ctx context.Context, at timeline.Time) error {
	instant := tx.State.Instant(at)
	content, err := tx.decidedContent(ctx, instant)
	if err != nil {
		return err
	}
	if len(instant.Reports) == 0 {
		if err := tx.putPending(ctx, instant); err != nil {
			return err
		}
	}
	completed := timeline.Instant{Time: at, Action: instant.Action, State: timeline.Completed, Completed: instant.Decision.Completed}
	if err := tx.mirrorCommit(ctx, completed, content); err != nil {
		return err
	}
	if err := tx.putInstant(ctx, completed, content); err != nil {
		return err
	}
	tx.published = append(tx.published, instant)
	err = tx.retire(ctx, instant)
	if errors.Is(err, errOvertaken) {
		completed.Unstamped = !tx.Config.Version.RecordsCompletion()
		err = errors.Join(err, tx.removeLateCompletion(ctx, completed))
	}
	return err
}

// removeLateCompletion takes our completed file away if, while we were paused, the instant was given another,
// or was finished and then archived or rolled back.
func (tx *Tx) removeLateCompletion(ctx context.Context, ours timeline.Instant) error {
	if err := tx.Refresh(ctx); err != nil {
		return err
	}
	listed, _ := tx.History.Active.Find(ours.Time)
	if _, whole := tx.History.File(ours.Earlier(timeline.Requested)); !whole || !ours.Unstamped && listed.Completed > ours.Completed {
		return tx.client.Store.Delete(ctx, tx.History.Key(ours))
	}
	return nil
}

func (tx *Tx) decidedContent(ctx context.Context, instant *coordinator.Instant) ([]byte, error) {
	if instant.Decision.ContentKey == "" {
		return instant.Decision.Content, nil
	}
	content, err := tx.client.Store.Get(ctx, instant.Decision.ContentKey)
	if err != nil {
		return nil, fmt.Errorf("read the decided commit of %s: %w", instant.Time, err)
	}
	return content, nil
}

// putPending puts an instant on the timeline. The inflight file precedes any data, or Hudi's rollback would delete none.
func (tx *Tx) putPending(ctx context.Context, instant *coordinator.Instant) error {
	var plan []byte
	if instant.Action == timeline.ActionReplaceCommit {
		var err error
		if plan, err = tx.Config.EncodeRecord(&timeline.ReplacePlan{}); err != nil {
			return err
		}
	}
	if err := tx.putInstant(ctx, timeline.Instant{Time: instant.Time, Action: instant.Action, State: timeline.Requested}, plan); err != nil {
		return err
	}
	return tx.putInstant(ctx, timeline.Instant{Time: instant.Time, Action: instant.Action, State: timeline.Inflight}, nil)
}

// retire removes all that a completed instant needed while it was pending, and last its entry in the state.
func (tx *Tx) retire(ctx context.Context, instant *coordinator.Instant) error {
	if err := tx.rememberIDs(ctx, instant); err != nil {
		return err
	}
	_, watched := tx.State.Straggler(instant.Time)
	left := leftovers{markerKeys: tx.markerKeys, keepMarkers: watched || len(instant.Dropped) > 0 || instant.Slots == 0}
	left.noObjects = instant.Pipeline == "" && instant.Decision.ContentKey == ""
	tx.markerKeys = nil
	if err := tx.removeLeftovers(ctx, instant.Time, left); err != nil {
		return err
	}
	if err := tx.Decide(ctx, func(s *coordinator.State) error { s.Committed(instant.Time, tx.client.Now()); return nil }); err != nil {
		return err
	}
	return tx.sweepDueStragglers(ctx)
}

// leftovers says what is known of the objects that an instant leaves behind, to spare requests.
type leftovers struct {
	// markerKeys is nil if the markers have yet to be listed.
	markerKeys  []string
	keepMarkers bool
	noObjects   bool
}

func (tx *Tx) removeLeftovers(ctx context.Context, instant timeline.Time, left leftovers) error {
	st := tx.client.Store
	keys := []string{HeartbeatKey(instant)}
	var unlisted []string
	switch {
	case left.keepMarkers:
	case left.markerKeys == nil:
		unlisted = append(unlisted, markers.Dir(instant))
	default:
		keys = append(keys, left.markerKeys...)
	}
	if !left.noObjects {
		unlisted = append(unlisted, report.Dir(instant))
	}
	for _, dir := range unlisted {
		listed, err := st.Keys(ctx, dir)
		if err != nil {
			return err
		}
		keys = append(keys, listed...)
	}
	if err := st.Delete(ctx, keys...); err != nil {
		return fmt.Errorf("tidy up after %s: %w", instant, err)
	}
	return errors.Join(st.RemoveEmptyDirs(ctx, markers.Dir(instant)), st.RemoveEmptyDirs(ctx, report.Dir(instant)))
}

// ensureCompletedWrite gives a table with no completed write an empty one. Spark takes the files of a pending instant
// that is older than every completed one for committed.
func (tx *Tx) ensureCompletedWrite(ctx context.Context) error {
	writes := tx.History.Active.Writes()
	if len(writes.Completed()) > 0 {
		return nil
	}
	if len(writes) > 0 {
		return refuseFirstPending(writes[0])
	}
	return tx.commitEmpty(ctx, tx.Config.CreateSchema)
}

func (tx *Tx) commitEmpty(ctx context.Context, schema string) error {
	content, err := tx.encodeEmpty(ctx, schema)
	if err != nil {
		return err
	}
	err = tx.Decide(ctx, func(s *coordinator.State) error { return s.CommitEmpty(tx.Config.WriteAction(), content, tx.Moment()) })
	if err != nil {
		return err
	}
	if err := tx.publishDecided(ctx); err != nil {
		return err
	}
	return tx.Refresh(ctx)
}
