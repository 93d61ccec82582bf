package scan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
)

// blocksInForce takes the blocks of each of a slice's logs, and returns those of rows and deletes that are to be
// applied, in order. It fails if a committed write has lost a block.
func blocksInForce(slice fileview.Slice, files [][]*logfile.Block) ([]*logfile.Block, error) {
	var writes logfile.Queue
	// unowned holds corrupt blocks that may be part of an archived commit, unless a failed write accounts for them.
	var unowned []*logfile.Block
	for i, log := range slice.Logs {
		for _, block := range files[i] {
			switch {
			case block.Kind == logfile.Command:
				writes.Cancel(block.Target)
				unowned = nil
			case block.Kind == logfile.CDC, slice.Disowns(log, block.Instant):
			case block.Kind != logfile.Corrupt && block.Instant == "":
				return nil, block.Damaged(errors.New("it names no instant"))
			case block.Kind != logfile.Corrupt:
				if slice.Sees(block.Instant) {
					writes.Add(block)
				}
			case overlapsCommitted(slice, log, block):
				return nil, block.Damaged(block.Damage)
			case slice.Accounted(log):
			case !slice.SharesLogs():
				return nil, block.Damaged(block.Damage)
			case slice.Sees(block.Instant):
				writes.Add(block)
			case block.Instant == "" && !slice.HasPendingWrite():
				unowned = append(unowned, block)
			}
		}
	}
	if err := checkWritesPresent(slice, &writes); err != nil {
		return nil, err
	}
	blocks := writes.InForce()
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

func checkWritesPresent(slice fileview.Slice, writes *logfile.Queue) error {
	for _, log := range slice.Logs {
		expected := committedWrites(slice, log)
		if !slice.Accounted(log) && !slice.SharesLogs() && (slice.Base == nil || log.Instant != slice.Base.Instant) {
			expected = append(expected, fileview.Write{Instant: log.Instant, Bytes: 1}) // archived, and named for its commit
		}
		inLog := func(block *logfile.Block) bool { return block.File().Name == log.Path }
		for _, w := range expected {
			if w.Bytes > 0 && !slices.ContainsFunc(writes.Of(w.Instant), inLog) {
				cause := fmt.Errorf("the blocks that commit %s wrote to it are gone or cancelled", w.Instant)
				return fault.Damaged(log.Path, cause)
			}
		}
	}
	return nil
}
