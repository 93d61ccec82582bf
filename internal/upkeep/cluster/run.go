package cluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/hudi/bucket"
	"github.com/hudictl/hudictl/internal/protocol/datafile"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/protocol/writer"
	"github.com/hudictl/hudictl/internal/upkeep/rewrite"
	"github.com/hudictl/hudictl/markers"
	"github.com/hudictl/hudictl/timeline"
)

var kind = rewrite.Kind{Command: "cluster", Noun: "clustering", Operation: "CLUSTER", Clustering: true}

// Run is rewrite.Run for clusterings. A new one takes what Plan chooses.
func Run(ctx context.Context, client *txn.Client, opts Options) (rewrite.Result, error) {
	return rewrite.Run(ctx, client, service{opts}, opts.Options)
}

type service struct{ opts Options }

func (service) Kind() rewrite.Kind { return kind }

func (s service) newJob(t rewrite.Table) *job {
	return &job{client: t.Reader, Shape: rewrite.Shape{MaxFileSize: s.opts.maxFileSize()}}
}

func (s service) Plan(ctx context.Context, t rewrite.Table) (_ rewrite.Job, err error) {
	if bucketed(t) && !s.opts.Due {
		return nil, errBuckets
	}
	j := s.newJob(t)
	if j.SortBy, err = exactNames(ctx, t, s.opts.SortBy); err != nil {
		return nil, err
	}
	for _, unit := range Plan(t, s.opts) {
		sorted, err := isSorted(ctx, t.History, unit, j.SortBy)
		if err != nil {
			return nil, err
		}
		if !sorted {
			j.units = append(j.units, unit)
		}
	}
	return j, nil
}

var errBuckets = fault.Refused.New("bucket_index", "the table has a bucket index, whose writers would not find a key "+
	"in a new file group; a bucket is one group already, and `hudictl compact` merges its logs")

func (s service) Resume(ctx context.Context, t rewrite.Table, instant timeline.Instant) (rewrite.Job, error) {
	plan, err := readPlan(ctx, t.History, instant)
	if err != nil {
		return nil, err
	}
	if plan == nil {
		key := t.History.Key(instant.Earlier(timeline.Requested))
		return nil, fault.Damaged(key, fmt.Errorf("it holds no plan of clustering %s", instant.Time))
	}
	j := s.newJob(t)
	if j.units, err = planned(t, instant.Time, plan); err != nil {
		return nil, err
	}
	if bucketed(t) {
		return nil, errBuckets
	}
	if j.SortBy, err = exactNames(ctx, t, sortColumns(plan)); fault.KindOf(err) == fault.Usage {
		advice := kind.CancelAdvice(instant.Time)
		err = fault.Refused.New("unsupported_strategy", "clustering %s: %v; %s", instant.Time, err, advice)
	}
	return j, err
}

// exactNames spells sort columns as the table does, and refuses those that have no order.
func exactNames(ctx context.Context, t rewrite.Table, given []string) (names []string, _ error) {
	if len(given) == 0 {
		return nil, nil
	}
	own, err := rewrite.Columns(ctx, &t.Snapshot)
	if err != nil {
		return nil, err
	}
	columns := rewrite.KeptColumns(own)
	for _, name := range given {
		i, found := columns.Find(name)
		switch {
		case !found && name == "_hoodie_partition_path":
			// Spark's plans often begin with it, and it is the same in all rows that are sorted together.
		case !found:
			return nil, fault.Usage.New("unknown_column", "the table has no column %q to sort by", name)
		case columns.Fields[i].Type.Kind.Nested():
			return nil, fault.Usage.New("bad_sort_column",
				"column %s is a %s, which has no order to sort by", name, columns.Fields[i].Type.Kind)
		case !slices.Contains(names, columns.Fields[i].Name):
			names = append(names, columns.Fields[i].Name)
		}
	}
	return names, nil
}

type job struct {
	rewrite.Shape
	client *snapshot.Reader
	units  []rewrite.Unit
}

func (j *job) Units() []rewrite.Unit { return j.units }

// Write puts each unit's rows in new groups. One that has no rows left is replaced by none.
func (j *job) Write(ctx context.Context, copier *rewrite.Copier) (writer.Outcome, error) {
	outcome := writer.Outcome{Operation: kind.Operation, Replaced: map[string][]string{}}
	copies := make([]rewrite.Copy, len(j.units))
	for i, unit := range j.units {
		next := newGroups(copier.Target(), unit.Partition(), bucket.Unlike(j.client.NewID()))
		copies[i] = rewrite.Copy{Unit: unit, First: next()}
		// What fitted in one file when it was planned makes one, so that no new small file is left over.
		if unit.Size() > j.MaxFileSize || len(j.SortBy) > 0 {
			copies[i].Next = next
		}
		for _, slice := range unit.Slices {
			outcome.Replaced[slice.Partition] = append(outcome.Replaced[slice.Partition], slice.FileID)
		}
	}
	files, err := copier.Copy(ctx, copies, j.Shape)
	if err != nil {
		return writer.Outcome{}, err
	}
	for _, file := range slices.Concat(files...) {
		file.Inserts = file.Writes
		outcome.Files = append(outcome.Files, file)
	}
	return outcome, nil
}

func newGroups(target datafile.Target, partition, prefix string) func() datafile.Planned {
	n := -1
	return func() datafile.Planned {
		n++
		return rewrite.NewBase(target, partition, fmt.Sprintf("%s-%d", prefix, n), markers.Create)
	}
}
