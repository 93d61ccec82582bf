package doctor

import (
	"context"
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
	saved := e.active.Of(timeline.ActionSavepoint).Completed()
	if len(saved) > 0 && e.writesAfter(saved[0].Time) >= longTimeline {
		at, kept := saved[0].Time, phrase.Plural(e.writesAfter(saved[0].Time), "later commit")
		e.reportOn(at, Note, "savepoint_holds_timeline", "savepoint %s keeps %s on the active timeline", at, kept).
			remedy(run("If it is no longer wanted, delete it.", "savepoint delete", string(at)))
	}
	pending := e.active.Writes().Pending()
	if len(pending) == 0 {
		return nil
	}
	oldest := pending[0]
	ending, stuck := e.endings[oldest.Time]
	if behind := e.writesAfter(oldest.Time); stuck && behind >= longTimeline {
		ending.Advice += " Then archive."
		if len(ending.Commands) > 0 {
			ending.Commands = append(slices.Clip(ending.Commands), Command{Name: "archive"})
		}
		e.reportOn(oldest.Time, Warning, "archive_blocked",
			"the pending %s keeps %s from being archived, which slows every reader and writer",
			named(oldest), phrase.Plural(behind, "later commit")).
			because("no engine archives past a pending write, and this one %s", e.began(oldest.Time)).
			because("the active timeline has %s", phrase.Plural(len(e.active), "instant")).remedy(ending)
	}
	return nil
}

func (e *exam) checkConsumers(ctx context.Context) error {
	consumers, err := cursor.Consumers(ctx, e.store)
	if name, ok := cursor.UnreadableConsumer(err); ok {
		e.report(Warning, "damaged_consumer", "nobody can tell what consumer %s has read, so clean and archive fail", name).
			because("%v", err).remedy(run("Forget it. When it next runs, it reads the table afresh.", "consumer delete", name))
		return nil
	}
	for _, c := range consumers {
		unread, _ := c.Behind(ctx, e.History) // what is wrong with the archive has its own finding
		if lag := len(unread); lag >= longTimeline {
			e.report(Note, "consumer_holds_timeline", "consumer %s is %s behind, and they are kept for it",
				c.Name, phrase.Plural(lag, "commit")).because("it last read %s", e.ago(c.Updated)).
				remedy(run("If it is gone for good, forget it.", "consumer delete", c.Name))
		}
	}
	return err
}

func (e *exam) checkSmallFiles(context.Context) error {
	if fileview.Supported(e.Config) != nil {
		return nil
	}
	var p *Problem
	for _, partition := range fileview.ByPartition(e.view.Slices()) {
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
		p.because("partition %q has %s of %s on average",
			partition[0].Partition, phrase.Plural(count, "file"), phrase.Bytes(bytes/int64(count)))
	}
	return nil
}

// inBucket reports whether a slice is a bucket. It asks two ids, as one random id in forty looks like a bucket's.
func (e *exam) inBucket(partition []fileview.Slice, slice fileview.Slice) bool {
	_, declared := e.Config.Buckets()
	_, own := bucket.InFileID(slice.FileID)
	_, last := bucket.InFileID(partition[len(partition)-1].FileID)
	return declared || own && last
}
