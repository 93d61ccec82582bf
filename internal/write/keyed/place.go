package keyed

import (
	"bytes"
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/format/sortkey"
	"github.com/hudictl/hudictl/timeline"
)

// place counts the entries, and finds a file group for each row that replaces none.
//
// A key whose row a log has deleted goes back to that group, since Spark's indexes still find it in the base file
// there, and would write its next update twice. Any other key goes into a base file, since they search no log.
func (r *resolver) place(ctx context.Context, candidates []*edit) error {
	defer r.tally()
	if !slices.ContainsFunc(r.index.entries, func(e entry) bool { return e.unplaced() }) {
		return nil
	}
	// An overwrite continues no group.
	returning, err := r.findDeleted(ctx, slices.DeleteFunc(slices.Clone(candidates), func(e *edit) bool {
		return e.slice.Base == nil || len(e.slice.Logs) == 0 || r.Op.Replaces()
	}))
	if err != nil {
		return err
	}
	if r.Buckets != nil {
		returning = append(returning, r.placeInBuckets()...)
	}
	if err := r.checkReturning(ctx, returning); err != nil {
		return err
	}
	r.placeInSmallFiles()
	return nil
}

// tally counts what becomes of the entries.
func (r *resolver) tally() {
	for i := range r.index.entries {
		switch e := &r.index.entries[i]; {
		case e.is(won) && !e.is(deletes):
			r.found.Updated++
		case e.is(won):
		case e.is(lost):
			r.found.Stale++
		case e.is(deletes):
			r.found.NotFound++
		default:
			r.found.Inserted++
		}
	}
}

// findDeleted targets unplaced entries at the groups whose base files have their keys, and returns their positions.
func (r *resolver) findDeleted(ctx context.Context, logged []*edit) (returning []int32, _ error) {
	var rank []byte
	err := r.lookUp(ctx, r.index, logged, r.rules.ordering().Names(), true, func(found hits) error {
		for i, row := range found.rows {
			e := &r.index.entries[found.entries[i]]
			if !e.unplaced() || r.partitionOf(e) != found.edit.slice.Partition {
				continue
			}
			e.target, returning = found.edit.number, append(returning, found.entries[i])
			rank = sortkey.Append(rank[:0], found.Record.Columns()[1:], int(row))
			if bytes.Compare(r.index.rank(e), rank) < 0 {
				e.marks |= barred
			}
		}
		return nil
	})
	return returning, err
}

// placeInBuckets returns the entries that have to go into a log after all, since their bucket is frozen.
func (r *resolver) placeInBuckets() (logged []int32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.index.entries {
		e := &r.index.entries[i]
		if !e.unplaced() {
			continue
		}
		group := r.bucketOf(r.partitionOf(e), r.index.key(e))
		e.target = group.number
		if group.frozen {
			logged = append(logged, int32(i))
			continue
		}
		group.inserts, group.needsBase = group.inserts+1, true
	}
	return logged
}

// checkReturning gives a group a base file if, in a log, an old row or delete would hide one of these entries' rows.
func (r *resolver) checkReturning(ctx context.Context, returning []int32) error {
	read := map[int32]bool{}
	for _, position := range returning {
		if target := r.index.entries[position].target; r.rules.eventTime && !read[target] {
			read[target] = true
			if err := r.readDeletes(ctx, target); err != nil {
				return err
			}
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, position := range returning {
		e := &r.index.entries[position]
		group := r.edits[e.target]
		switch {
		case e.is(late):
			e.target = nowhere
		case e.is(barred) && r.rules.eventTime && group.frozen:
			return group.cannotTake(r.index.key(e))
		default:
			group.inserts, group.needsBase = group.inserts+1, group.needsBase || e.is(barred)
		}
	}
	return nil
}

// readDeletes bars the entries of a target that one of its logs deletes with a greater rank, committed or not, since
// a needless base file does no harm. If another engine has committed the delete, the row is late.
func (r *resolver) readDeletes(ctx context.Context, target int32) error {
	group := r.edit(target)
	types := typesOf(r.rules.ordering().Arrow().Fields())
	var rank []byte
	return r.eachLoggedDelete(ctx, group.slice, func(instant timeline.Time, logged logfile.Delete) error {
		position := r.index.find(logged.Key)
		if position < 0 || r.index.entries[position].target != target {
			return nil
		}
		e := &r.index.entries[position]
		rank = sortkey.AppendDelete(rank[:0], logged.Order, types)
		older := bytes.Compare(r.index.rank(e), rank) < 0
		// Hudi 1.0 fails to read a row that follows a delete without an ordering value.
		if older || len(logged.Order) == 0 && !group.frozen {
			e.marks |= barred
		}
		if !older || e.is(won) {
			return nil
		}
		foreign, err := r.isForeign(ctx, instant)
		if foreign {
			e.marks |= late | lost
		}
		return err
	})
}

// placeInSmallFiles fills the small files of each partition with unplaced rows. The rest start new groups.
func (r *resolver) placeInSmallFiles() {
	type opening struct {
		group  *edit
		target int32
		room   int64
	}
	// A row in memory is larger than in a file, so files end up a little short rather than too large.
	rowBytes := r.shard.Size()/r.shard.Len() + 1
	openings := map[int32]*opening{}
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.index.entries {
		e := &r.index.entries[i]
		if !e.unplaced() {
			continue
		}
		open := openings[e.partition]
		if open == nil || open.group != nil && open.room == 0 {
			open = &opening{target: newGroup}
			open.group, open.room = r.smallFile(r.partitionOf(e), rowBytes)
			if open.group != nil {
				open.target, open.group.needsBase = open.group.number, true
			}
			openings[e.partition] = open
		}
		e.target = open.target
		if open.group != nil {
			open.room--
			open.group.inserts, open.group.taken = open.group.inserts+1, open.group.taken+rowBytes
		}
	}
}

// smallShare is the part of a full file below which a file is worth rewriting only to add keys.
const smallShare = 8

// smallFile returns the group that is to take a new key's row of that size, or nil if new groups are to.
// Of those with room it takes the one that costs least more to rewrite. The caller holds the job's lock.
func (j *job) smallFile(partition string, rowBytes int64) (best *edit, room int64) {
	var least int64
	for _, e := range j.partitions[partition] {
		size := e.slice.Size()
		cost := size
		if j.rewrites(e) {
			cost = 0
		}
		left := j.MaxFileSize - size - e.taken
		hasRoom := !e.frozen && !j.Op.Replaces() && e.slice.Base != nil && left >= rowBytes
		if hasRoom && cost <= j.MaxFileSize/smallShare && (best == nil || cost < least) {
			best, room, least = e, left/rowBytes, cost
		}
	}
	return best, room
}
