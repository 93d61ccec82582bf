package doctor

import (
	"context"
	"iter"
	"slices"

	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/hudi/bucket"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/protocol/cursor"
	"github.com/hudictl/hudictl/timeline"
)

const (
	// longTimeline is twice what Hudi's archiver, or ours, lets an active timeline grow to.
	longTimeline = 60
	// A partition with manyFiles file groups of less than tinyFile bytes costs its readers more in requests than in rows.
	manyFiles = 100
	tinyFile  = 8 << 20
)

func (e *exam) writesAfter(at timeline.Time) int {
	return len(e.active.Writes().Completed().Filter(func(i timeline.Instant) bool { return i.Time > at }))
}

// checkArchiving names what keeps a long timeline from being archived.
func (e *exam) checkArchiving(context.Context) error {
	if saved := e.active.Of(timeline.ActionSavepoint).Completed(); len(saved) > 0 && e.writesAfter(saved[0].Time) >= longTimeline {
		at := saved[0].Time
		e.report(Note, "savepoint_holds_timeline", "savepoint %s keeps %s on the active timeline", at, phrase.Plural(e.writesAfter(at), "later commit")).at(at).
			remedy(run("If it is no longer wanted, delete it.", "savepoint delete", string(at)))
	}
	pending := e.active.Writes().Pending()
	if len(pending) == 0 {
		return nil
	}
	oldest := pending[0]
	release, stuck := e.releases[oldest.Time]
	if behind := e.writesAfter(oldest.Time); stuck && behind >= longTimeline {
		release.Advice += " Then archive."
		e.report(Warning, "archive_blocked", "the pending %s %s keeps %s from being archived, which slows every reader and writer",
			oldest.Action, oldest.Time, phrase.Plural(behind, "later commit")).at(oldest.Time).
			because("no engine archives past a pending write, and this one %s", e.began(oldest.Time)).
			because("the active timeline has %s", phrase.Plural(len(e.active), "instant")).remedy(release.then("archive"))
	}
	return nil
}

func (e *exam) checkConsumers(ctx context.Context) error {
	consumers, err := cursor.Consumers(ctx, e.store)
	if unreadable, ok := cursor.UnreadableConsumer(err); ok {
		e.report(Warning, "damaged_consumer", "nobody can tell what consumer %s has read, so clean and archive fail", unreadable).
			because("%v", err).remedy(run("Forget it. When it next runs, it reads the table afresh.", "consumer delete", unreadable))
		return nil
	}
	for _, c := range consumers {
		if lag := len(c.Unread(e.active)); lag >= longTimeline {
			e.report(Note, "consumer_holds_timeline", "consumer %s is %s behind, and they are kept for it", c.Name, phrase.Plural(lag, "commit")).
				because("it last read %s", e.ago(c.Updated)).remedy(run("If it is gone for good, forget it.", "consumer delete", c.Name))
		}
	}
	return err
}

func (e *exam) checkSmallFiles(context.Context) error {
	if fileview.Supported(e.Config) != nil {
		return nil
	}
	var p *Problem
	for partition := range byPartition(e.view.Slices()) {
		var count int
		var bytes int64
		for _, slice := range partition {
			// The number of a partition's buckets is fixed, however little they hold.
			if size := slice.Size(); size < tinyFile && !e.inBucket(partition, slice) {
				count, bytes = count+1, bytes+size
			}
		}
		if count < manyFiles {
			continue
		}
		if p == nil {
			p = e.report(Warning, "small_files", "many tiny files slow every read").remedy(run("Merge them.", "cluster"))
		}
		p.because("partition %q has %s of %s on average", partition[0].Partition, phrase.Plural(count, "file"), phrase.Bytes(bytes/int64(count)))
	}
	return nil
}

// inBucket asks two ids, as one in forty that are random begins with eight digits.
func (e *exam) inBucket(partition []fileview.Slice, slice fileview.Slice) bool {
	_, declared := e.Config.Buckets()
	_, own := bucket.InFileID(slice.FileID)
	_, last := bucket.InFileID(partition[len(partition)-1].FileID)
	return declared || own && last
}

// byPartition yields the slices of each partition.
func byPartition(all []fileview.Slice) iter.Seq[[]fileview.Slice] {
	return func(yield func([]fileview.Slice) bool) {
		for rest := all; len(rest) > 0; {
			n := slices.IndexFunc(rest, func(s fileview.Slice) bool { return s.Partition != rest[0].Partition })
			if n < 0 {
				n = len(rest)
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}
