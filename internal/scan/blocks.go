package scan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/fault"
	"github.com/hudictl/hudictl/internal/fileview"
	"github.com/hudictl/hudictl/internal/logfile"
	"github.com/hudictl/hudictl/timeline"
)

// blocksInForce takes the blocks of each of a slice's logs, and returns those of rows and deletes that are to be
// applied, in order. It fails if a committed write has lost a block.
func blocksInForce(slice fileview.Slice, files [][]*logfile.Block) ([]*logfile.Block, error) {
	var writes blockQueue
	// unowned holds corrupt blocks that may be part of an archived commit, unless a failed write accounts for them.
	var unowned []*logfile.Block
	for i, log := range slice.Logs {
		for _, block := range files[i] {
			switch {
			case block.Kind == logfile.Command:
				writes.cancel(block.Target)
				unowned = nil
			case block.Kind == logfile.CDC, slice.Disowns(log, block.Instant):
			case block.Kind != logfile.Corrupt && block.Instant == "":
				return nil, block.Damaged(errors.New("it names no instant"))
			case block.Kind != logfile.Corrupt:
				if slice.Sees(block.Instant) {
					writes.add(block)
				}
			case overlapsCommitted(slice, log, block):
				return nil, block.Damaged(block.Damage)
			case slice.Accounted(log):
			case !slice.SharesLogs():
				return nil, block.Damaged(block.Damage)
			case slice.Sees(block.Instant):
				writes.add(block)
			case block.Instant == "" && !slice.HasPendingWrite():
				unowned = append(unowned, block)
			}
		}
	}
	if err := checkWritesPresent(slice, &writes); err != nil {
		return nil, err
	}
	blocks := writes.afterCompaction()
	for _, block := range slices.Concat(unowned, blocks) {
		if block.Kind == logfile.Corrupt {
			return nil, block.Damaged(block.Damage)
		}
	}
	return blocks, nil
}

func committedWrites(slice fileview.Slice, log fileview.File) []fileview.Write {
	return slices.DeleteFunc(slices.Clone(log.Writes), func(w fileview.Write) bool { return !slice.Sees(w.Instant) })
}

// overlapsCommitted takes a write whose size was not recorded to go on to the end of the file.
func overlapsCommitted(slice fileview.Slice, log fileview.File, block *logfile.Block) bool {
	return slices.ContainsFunc(committedWrites(slice, log), func(w fileview.Write) bool {
		return block.Instant == w.Instant || block.End > w.Offset && (w.Bytes == 0 || block.Start < w.Offset+w.Bytes)
	})
}

func checkWritesPresent(slice fileview.Slice, writes *blockQueue) error {
	for _, log := range slice.Logs {
		expected := committedWrites(slice, log)
		if !slice.Accounted(log) && !slice.SharesLogs() && (slice.Base == nil || log.Instant != slice.Base.Instant) {
			expected = append(expected, fileview.Write{Instant: log.Instant, Bytes: 1}) // archived, and named for its commit
		}
		for _, write := range expected {
			if write.Bytes > 0 && !slices.ContainsFunc(writes.blocks[write.Instant], func(b *logfile.Block) bool { return b.File().Name == log.Path }) {
				return fault.Damaged(log.Path, fmt.Errorf("the blocks that commit %s wrote to it are gone or cancelled", write.Instant))
			}
		}
	}
	return nil
}

// blockQueue holds blocks by instant, with the instants in the order of their first blocks.
type blockQueue struct {
	order  []timeline.Time
	blocks map[timeline.Time][]*logfile.Block
}

func (q *blockQueue) add(block *logfile.Block) {
	if q.blocks == nil {
		q.blocks = map[timeline.Time][]*logfile.Block{}
	}
	if q.blocks[block.Instant] == nil {
		q.order = append(q.order, block.Instant)
	}
	q.blocks[block.Instant] = append(q.blocks[block.Instant], block)
}

func (q *blockQueue) cancel(instant timeline.Time) {
	delete(q.blocks, instant)
	q.order = slices.DeleteFunc(q.order, func(at timeline.Time) bool { return at == instant })
}

// afterCompaction returns the blocks, with those of a log compaction in the place of the last that they stand in for.
func (q *blockQueue) afterCompaction() []*logfile.Block {
	standIn, placed := map[timeline.Time]timeline.Time{}, map[timeline.Time]bool{}
	final := func(at timeline.Time) timeline.Time {
		if other, ok := standIn[at]; ok {
			return other
		}
		return at
	}
	var reversed []*logfile.Block
	for _, at := range slices.Backward(q.order) {
		compacted := q.blocks[at][0].Compacted
		for _, original := range compacted {
			standIn[original] = final(at)
		}
		if slices.ContainsFunc(compacted, func(original timeline.Time) bool { return q.blocks[original] != nil }) || placed[final(at)] {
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
