package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/markers"
	"github.com/hudictl/hudictl/timeline"
)

func (e *exam) readState(ctx context.Context) error {
	snap, err := e.client.Peek(ctx)
	if !fault.IsDamaged(err) {
		e.Snapshot = snap
		return err
	}
	e.report(Error, "damaged_state",
		"hudictl's record of pipelines and pending writes cannot be read, so other commands fail").because("%v", err).
		byHand("Put %s back from a backup. Without one, stop all writers and move it away: no committed row depends "+
			"on it, but staged rows must be written again, and pipelines forget their positions.", snapshot.StateKey)
	e.State, e.stateLost = new(coordinator.State), true
	e.Config = e.Config.InCalendar(e.client.Calendar)
	e.History, err = history.Load(ctx, e.store, e.Config)
	return err
}

func (e *exam) readArchive(ctx context.Context) (err error) {
	// An archive that is being merged can be read at the next try, and one that has lost a file cannot.
	err = fault.LookAgain(moved, func() error {
		e.archived, err = e.History.Archived(ctx)
		return err
	})
	if fault.IsDamaged(err) || moved(err) {
		e.loseArchive(err)
		return nil
	}
	return err
}

func (e *exam) loseArchive(err error) {
	if e.archiveLost {
		return
	}
	// A file that stays missing is lost, so the advice to look again that is wrapped around it would mislead.
	if missing, ok := errors.AsType[*store.MissingError](err); ok {
		err = missing
	}
	cause := phrase.WithoutSecrets(err.Error())
	e.archiveLost = true
	e.report(Error, "damaged_archive",
		"the archived timeline cannot be read, so old files cannot be judged and old history cannot be read").
		about(cause).because("%s", cause).
		byHand("Put the file back from a backup. Until then, repair leaves every old file alone.")
}

// readCommits reads the record of every completed write, and reports those that are damaged.
func (e *exam) readCommits(ctx context.Context) error {
	writes := slices.Concat(e.archived, e.active).Writes().Completed()
	commits, flaws := make([]*timeline.Commit, len(writes)), make([]error, len(writes))
	err := parallel.Each(ctx, len(writes), func(ctx context.Context, i int) (err error) {
		if commits[i], err = e.History.Commit(ctx, writes[i]); fault.IsDamaged(err) {
			flaws[i], err = err, nil
		}
		return err
	})
	if err != nil {
		return err
	}
	e.commits = make(map[timeline.Time]*timeline.Commit, len(writes))
	for i, write := range writes {
		switch _, active := e.active.Find(write.Time); {
		case flaws[i] == nil && (commits[i].Operation != "" || len(commits[i].Stats) > 0):
			e.commits[write.Time] = commits[i]
		case flaws[i] == nil: // a blank record says nothing of which files are the write's
		case active:
			e.reportDamagedCommit(write, flaws[i])
		default:
			e.loseArchive(flaws[i])
		}
	}
	return nil
}

func (e *exam) readPlans(ctx context.Context) error {
	e.plans, e.badPlans = map[timeline.Time][]timeline.PlannedSlice{}, map[timeline.Time]error{}
	e.rollbacks = map[timeline.Time]timeline.Instant{}
	for _, instant := range e.active.Pending() {
		err := e.readPlan(ctx, instant)
		if fault.IsDamaged(err) || errors.Is(err, errNoPlan) {
			e.badPlans[instant.Time] = err
		} else if err != nil {
			return err
		}
	}
	return nil
}

var errNoPlan = errors.New("is missing")

func (e *exam) readPlan(ctx context.Context, instant timeline.Instant) (err error) {
	requested := instant.Earlier(timeline.Requested)
	switch instant.Action {
	case timeline.ActionCommit, timeline.ActionDeltaCommit, timeline.ActionSavepoint, timeline.ActionIndexing:
		return nil
	case timeline.ActionReplaceCommit: // an overwrite needs no plan
	default:
		if _, exists := e.History.File(requested); !exists {
			return fmt.Errorf("%s %w", e.History.Key(requested), errNoPlan)
		}
	}
	switch instant.Action {
	case timeline.ActionRollback:
		plan, err := history.Record[timeline.RollbackPlan](ctx, e.History, requested)
		if err == nil {
			e.rollbacks[plan.Target.Time] = instant
		}
		return err
	case timeline.ActionClean:
		_, err = history.Record[timeline.CleanPlan](ctx, e.History, requested)
	case timeline.ActionRestore:
		_, err = history.Record[timeline.RestorePlan](ctx, e.History, requested)
	default:
		planned, isPlan, err := e.History.Planned(ctx, instant)
		if isPlan {
			e.plans[instant.Time] = planned
		}
		return err
	}
	return err
}

// marks is the markers of one instant.
type marks struct {
	markers.Set
	// flaw says why they are incomplete, if they are.
	flaw error
}

// unclaimedFile is a data file that no commit names.
type unclaimedFile struct {
	*fileview.File
	group *fileview.Group
}

func (e *exam) readFiles(ctx context.Context) (err error) {
	if err := e.readMarkers(ctx); err != nil {
		return err
	}
	if e.objects, err = fileview.Objects(ctx, e.store); err != nil {
		return fmt.Errorf("list the table's files: %w", err)
	}
	slices.SortFunc(e.objects, byKey)
	later, err := e.History.Reload(ctx, e.Config)
	if err != nil {
		return err
	}
	if e.inventory, err = e.History.Inventory(ctx); err != nil {
		return err
	}
	e.findUnfinished(later.Active)
	e.view, e.losses = fileview.Survey(e.evidence())
	e.unclaimed = map[timeline.Time][]unclaimedFile{}
	for _, group := range e.view.Groups() {
		for _, file := range group.Files {
			if len(file.Writes) == 0 {
				e.unclaimed[file.Instant] = append(e.unclaimed[file.Instant], unclaimedFile{new(file), &group})
			}
		}
	}
	return nil
}

func (e *exam) evidence() fileview.Evidence {
	return fileview.Evidence{
		Version: e.Config.Version, Objects: e.objects, Active: e.active, Archived: e.archived,
		Commits: e.commits, Inventory: e.inventory,
	}
}

// findUnfinished takes the timeline as it was after the files were listed.
func (e *exam) findUnfinished(later timeline.Timeline) {
	e.unfinished = map[timeline.Time]bool{}
	for _, instant := range slices.Concat(e.active, later) {
		if before, found := e.History.Active.Find(instant.Time); !found || before.Pending() {
			e.unfinished[instant.Time] = true
		}
	}
	for target := range e.rollbacks {
		e.unfinished[target] = true
	}
	for _, ours := range e.State.Instants() {
		e.unfinished[ours.Time] = true
	}
	for _, rollback := range e.State.Rollbacks {
		e.unfinished[rollback.Target], e.unfinished[rollback.Time] = true, true
	}
}

func (e *exam) readMarkers(ctx context.Context) error {
	instants, err := markers.Instants(ctx, e.store)
	e.marks = map[timeline.Time]marks{}
	for _, instant := range instants {
		set, err := markers.Read(ctx, e.store, instant)
		switch {
		case errors.Is(err, markers.ErrIncomplete):
			e.marks[instant] = marks{set, err}
		case moved(err): // its write has just ended
		case err != nil:
			return err
		case len(set.Keys) > 0:
			e.marks[instant] = marks{Set: set}
		}
	}
	return err
}

func byKey(a, b store.Object) int { return cmp.Compare(a.Key, b.Key) }

// object returns a file of the listing.
func (e *exam) object(key string) (store.Object, bool) {
	i, found := slices.BinarySearchFunc(e.objects, store.Object{Key: key}, byKey)
	if !found {
		return store.Object{}, false
	}
	return e.objects[i], true
}

// filesOf returns the data files that an unfinished instant has marked or is named in.
func (e *exam) filesOf(at timeline.Time) (files []store.Object) {
	var keys []string
	for _, marker := range e.marks[at].Markers {
		keys = append(keys, marker.Path)
	}
	for _, file := range e.unclaimed[at] {
		keys = append(keys, file.Path)
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if object, found := e.object(key); found {
			files = append(files, object)
		}
	}
	return files
}

// timelineFiles returns the files of an instant, the latest state first.
func (e *exam) timelineFiles(i timeline.Instant) (files []store.Object) {
	for _, state := range []timeline.Instant{i, i.Earlier(timeline.Inflight), i.Earlier(timeline.Requested)} {
		if file, found := e.History.File(state); found && !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	return files
}

// describeMarkers adds what is known of an instant's markers to the evidence.
func (e *exam) describeMarkers(p *Problem) {
	m, found := e.marks[p.Instant]
	if !found {
		return
	}
	dir := markers.Dir(p.Instant)
	isBatch := func(key string) bool { return path.Dir(key)+"/" == dir && path.Ext(key) == "" }
	odd := ""
	if slices.ContainsFunc(m.Keys, isBatch) && !slices.Contains(m.Keys, dir+"MARKERS.type") {
		odd = ", read although MARKERS.type is missing"
	}
	p.because("%s holds %s%s", dir, phrase.Plural(len(m.Markers), "marker"), odd)
	if m.flaw != nil {
		p.because("%v", m.flaw)
	}
}
