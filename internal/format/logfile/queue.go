package logfile

import (
	"slices"

	"github.com/hudictl/hudictl/timeline"
)

// Queue holds blocks by instant, with the instants in the order of their first blocks.
type Queue struct {
	order  []timeline.Time
	blocks map[timeline.Time][]*Block
}

// Add appends a block to those of its instant.
func (q *Queue) Add(block *Block) {
	if q.blocks == nil {
		q.blocks = map[timeline.Time][]*Block{}
	}
	if q.blocks[block.Instant] == nil {
		q.order = append(q.order, block.Instant)
	}
	q.blocks[block.Instant] = append(q.blocks[block.Instant], block)
}

// Of returns the blocks of an instant.
func (q *Queue) Of(instant timeline.Time) []*Block { return q.blocks[instant] }

// Cancel drops the blocks that an instant has so far.
func (q *Queue) Cancel(instant timeline.Time) {
	delete(q.blocks, instant)
	q.order = slices.DeleteFunc(q.order, func(at timeline.Time) bool { return at == instant })
}

// InForce returns the blocks to apply, in order. A log compaction's blocks replace those that it compacted, and take
// the place of the last of them.
func (q *Queue) InForce() []*Block {
	standIn, placed := map[timeline.Time]timeline.Time{}, map[timeline.Time]bool{}
	final := func(at timeline.Time) timeline.Time {
		if other, ok := standIn[at]; ok {
			return other
		}
		return at
	}
	var reversed []*Block
	for _, at := range slices.Backward(q.order) {
		compacted := q.blocks[at][0].Compacted
		for _, original := range compacted {
			standIn[original] = final(at)
		}
		hasOriginals := slices.ContainsFunc(compacted, func(original timeline.Time) bool { return q.blocks[original] != nil })
		if hasOriginals || placed[final(at)] {
			continue
		}
		placed[final(at)] = true
		for _, block := range slices.Backward(q.blocks[final(at)]) {
			reversed = append(reversed, block)
		}
	}
	slices.Reverse(reversed)
	return reversed
}
