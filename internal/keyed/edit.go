package keyed

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/fault"
	"github.com/hudictl/hudictl/internal/fileview"
	"github.com/hudictl/hudictl/internal/keyed/bucket"
	"github.com/hudictl/hudictl/timeline"
)

// edit is what a write does to one file group. The job's lock guards what is set after open.
type edit struct {
	// number is the edit's position among the job's.
	number int32
	// slice has no files if the group is a new bucket's.
	slice fileview.Slice
	// listed holds the group's files, committed or not.
	listed []fileview.File
	// plan is the pending compaction or clustering that holds the group, if any.
	plan timeline.Instant
	// frozen says that the group must not get a base file now.
	frozen bool

	// erased says that an overwrite takes the whole group's place.
	erased bool
	// dropped holds the stored rows that go, whether deleted or replaced.
	dropped positions
	// rows holds those that come, and deleted the keys and ordering values that a log must name. Either may be nil.
	rows, deleted *pile
	// needsBase says that a log would not do, or not for every reader.
	needsBase bool
	// taken is the size of the new keys' rows that the group has been given.
	taken                     int64
	inserts, updates, deletes int64
}

func (e *edit) changed() bool { return e.erased || e.inserts+e.updates+e.deletes > 0 }

func (e *edit) isNew() bool { return e.slice.Base == nil && len(e.slice.Logs) == 0 }

func compacts(plan timeline.Instant) bool {
	return plan.Action == timeline.ActionCompaction || plan.Action == timeline.ActionLogCompaction
}

func (e *edit) drop(position int64) {
	if e.dropped == nil {
		e.dropped = positions{}
	}
	e.dropped.add(position)
}

func (e *edit) rowBytes() int64 {
	if e.rows == nil {
		return 0
	}
	return e.rows.list.Size()
}

// eachRows lends visit the rows that come.
func (e *edit) eachRows(ctx context.Context, visit func(keys *array.String, columns []arrow.Array) error) error {
	if e.rows == nil {
		return nil
	}
	return e.rows.each(ctx, func(all []arrow.Array) error { return visit(all[0].(*array.String), all[1:]) }) //nolint:forcetypeassert // see rowTypes
}

func sizeOf(slice fileview.Slice) (size int64) {
	for _, file := range slice.Files() {
		size += file.Size
	}
	return size
}

// cannotTake is the error for a change that only a new base file of a frozen group could hold.
func (e *edit) cannotTake(key string) error {
	if e.plan.Time != "" {
		return e.planned()
	}
	return fault.Refused.New("needs_commit",
		"key %q needs a new base file of group %s in partition %q, which cannot come before the pipeline's earlier changes to it: "+
			"run `hudictl commit --flush`, and then this again", key, e.slice.FileID, e.slice.Partition)
}

// smallShare is the part of a full file below which a file is worth rewriting only to add keys.
const smallShare = 8

// smallFile returns the group that is to take a new key's row of that size, or nil if new groups are to.
// Of those with room it takes the one that costs least more to rewrite. The caller holds the job's lock.
func (j *job) smallFile(partition string, rowBytes int64) (best *edit, room int64) {
	var least int64
	for _, e := range j.partitions[partition] {
		size := sizeOf(e.slice)
		cost := size
		if j.rewrites(e) {
			cost = 0
		}
		left := j.MaxFileSize - size - e.taken
		if !e.frozen && e.slice.Base != nil && left >= rowBytes && cost <= j.MaxFileSize/smallShare && (best == nil || cost < least) {
			best, room, least = e, left/rowBytes, cost
		}
	}
	return best, room
}

type bucketID struct {
	partition string
	number    int
}

// indexBuckets finds the group of each bucket, as they are once an overwrite has erased some.
func (j *job) indexBuckets() error {
	if j.Buckets == nil {
		return nil
	}
	for _, e := range j.edits {
		number, ok := bucket.InFileID(e.slice.FileID)
		id := bucketID{e.slice.Partition, number}
		switch other := j.buckets[id]; {
		case e.erased:
		case !ok || number >= j.Buckets.Count:
			return fault.Refused.New("bucket_mismatch", "file group %s of partition %q is in none of %d buckets: correct --buckets, or leave it out",
				e.slice.FileID, id.partition, j.Buckets.Count)
		case other != nil:
			return fault.Refused.New("bucket_mismatch", "bucket %d of partition %q has two file groups, %s and %s: overwrite the partition",
				number, id.partition, other.slice.FileID, e.slice.FileID)
		default:
			j.buckets[id] = e
		}
	}
	return nil
}

// bucketOf returns the group of a key's bucket, which is made if the table has none. Only committed and reported
// files count, so an id that a failed write left behind is never continued. The caller holds the job's lock.
func (j *job) bucketOf(partition, key string) *edit {
	id := bucketID{partition, j.Buckets.Of(key)}
	e := j.buckets[id]
	if e == nil {
		e = &edit{slice: fileview.Slice{Partition: partition, FileID: j.newBucketID(id.number)}}
		j.buckets[id] = e
		j.addEdit(e)
	}
	return e
}

func (j *job) newBucketID(number int) string {
	if j.Buckets.FixedIDs && !j.Op.Replaces() {
		return bucket.FixedFileID(number)
	}
	return bucket.FileID(number, j.NewID())
}

// successorID returns the id of the group that takes the place of another, in its bucket if it has one.
func (j *job) successorID(fileID string) string {
	if number, ok := bucket.InFileID(fileID); ok {
		return bucket.FileID(number, j.NewID())
	}
	return j.NewID() + "-0"
}

// inBuckets returns the groups of the buckets that the index's keys fall in.
func (j *job) inBuckets(x *index, edits []*edit) []*edit {
	used := make([]bool, j.Buckets.Count)
	for i := range x.entries {
		used[j.Buckets.Of(x.key(&x.entries[i]))] = true
	}
	return slices.DeleteFunc(slices.Clone(edits), func(e *edit) bool {
		number, _ := bucket.InFileID(e.slice.FileID)
		return !used[number]
	})
}
