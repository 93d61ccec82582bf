package rewrite

import (
	"context"
	"hash/maphash"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/hudictl/hudictl/internal/format/basefile"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/scan"
	"github.com/hudictl/hudictl/internal/protocol/datafile"
	"github.com/hudictl/hudictl/internal/rowio/rowsort"
	"github.com/hudictl/hudictl/timeline"
)

const (
	// keptMeta is the number of meta columns whose values a row keeps: its commit time, sequence number and key.
	keptMeta = 3
	// maxCopies is how many small copies run at once, to hide a store's latency and a disk's syncs.
	maxCopies = 32
	// Decoded, rows take about this many times their size in a base file, and in a log.
	baseGrowth, logGrowth = 8, 2
)

// Copy is the work on one unit.
type Copy struct {
	Unit
	// First is the file that is begun first. Next names each later one, and is nil if one file is to take all rows.
	First datafile.Planned
	Next  func() datafile.Planned
	// KeepEmpty asks for a file even if no row is left.
	KeepEmpty bool
}

// Copier writes the rows of slices, as a reader sees them, into base files.
type Copier struct {
	target datafile.Target
	// read holds the columns of the records that are written.
	read    []string
	scanner func(context.Context, scan.Options) (*scan.Scanner, error)
	format  func(basefile.Options) *basefile.Format

	memory   int64
	progress func(rows int64)
	rows     atomic.Int64
}

// Target returns where the files go.
func (c *Copier) Target() datafile.Target { return c.target }

// Shape says how the rows of a copy are laid out.
type Shape struct {
	// SortBy holds the exact names of columns that are not nested. Without any, rows keep their order.
	SortBy []string
	// MaxFileSize is where a copy that has a Next begins another file.
	MaxFileSize int64
}

// copying is a call of Copy.
type copying struct {
	*Copier
	Shape
	whole  *scan.Scanner
	layout *basefile.Format
}

// Copy makes the files of each copy, and returns them in the same order. Each is described as the first of its group.
func (c *Copier) Copy(ctx context.Context, copies []Copy, shape Shape) (files [][]timeline.WriteStat, err error) {
	groupSize := min(c.memory/32, basefile.DefaultGroupSize)
	if shape.MaxFileSize > 0 {
		groupSize = max(1, min(groupSize, shape.MaxFileSize/2))
	}
	job := copying{Copier: c, Shape: shape, layout: c.format(basefile.Options{GroupSize: int(groupSize)})}
	if job.whole, err = c.scanner(ctx, scan.Options{Columns: c.read}); err != nil {
		return nil, err
	}
	first := make([]datafile.Planned, len(copies))
	for i, work := range copies {
		first[i] = work.First
	}
	if err := c.target.Mark(ctx, first...); err != nil {
		return nil, err
	}
	files = make([][]timeline.WriteStat, len(copies))
	budget := c.memory / 2
	room := semaphore.NewWeighted(budget)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(max(maxCopies, runtime.GOMAXPROCS(0)))
	for i, work := range copies {
		weight := min(job.weight(work.Unit), budget)
		if room.Acquire(groupCtx, weight) != nil {
			break
		}
		group.Go(func() (err error) {
			defer room.Release(weight)
			files[i], err = job.copy(groupCtx, work)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return files, context.Cause(ctx)
}

// The parts of the memory that one copy has for sorting, and for the rows of logs.
func (c copying) sortMemory() int64 { return c.memory / 8 }
func (c copying) logMemory() int64  { return c.memory / 4 }

// weight estimates what a copy holds at once.
func (c copying) weight(unit Unit) int64 {
	const least = 2 << 20
	decoded := baseGrowth * unit.Size()
	// A large file's share is never so small that more are written at once than there are cores to keep busy.
	weight := min(least+decoded, max(c.memory/10, c.memory/2/int64(runtime.GOMAXPROCS(0)+2)))
	if len(c.SortBy) > 0 {
		weight += min(decoded, c.sortMemory())
	}
	return weight + min(logBytes(unit.Slices...), c.logMemory())
}

func logBytes(all ...fileview.Slice) (size int64) {
	for _, slice := range all {
		size += logGrowth * fileview.SizeOf(slice.Logs)
	}
	return size
}

func (c copying) copy(ctx context.Context, work Copy) ([]timeline.WriteStat, error) {
	out := &output{copying: c, work: work, next: work.First}
	defer out.abort()
	write := func(record arrow.RecordBatch) error { return out.write(ctx, record) }
	read := c.readRows
	if len(c.SortBy) > 0 {
		read = c.readSorted
	}
	if err := read(ctx, work.Slices, write); err != nil {
		return nil, err
	}
	return out.finish(ctx)
}

// readRows takes together as many slices as the memory for logs allows.
func (c copying) readRows(ctx context.Context, all []fileview.Slice, emit func(arrow.RecordBatch) error) error {
	for len(all) > 0 {
		n, held := 1, logBytes(all[0])
		for ; n < len(all) && held+logBytes(all[n]) <= c.logMemory(); n++ {
			held += logBytes(all[n])
		}
		if err := c.readInPasses(ctx, all[:n], uint64(held/(c.logMemory()+1)+1), emit); err != nil {
			return err
		}
		all = all[n:]
	}
	return nil
}

// readInPasses reads a share of the keys at a time, since merging holds a row for each key that is in the logs.
func (c copying) readInPasses(ctx context.Context, some []fileview.Slice, passes uint64, emit func(arrow.RecordBatch) error) (err error) {
	scanner, seed := c.whole, maphash.MakeSeed()
	for pass := range passes {
		if passes > 1 {
			share := func(key string) bool { return maphash.String(seed, key)%passes == pass }
			if scanner, err = c.scanner(ctx, scan.Options{Columns: c.read, Share: share}); err != nil {
				return err
			}
		}
		for batch, err := range scanner.Batches(ctx, some, 0) {
			if err != nil {
				return err
			}
			if err := emit(batch.Record); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c copying) readSorted(ctx context.Context, all []fileview.Slice, emit func(arrow.RecordBatch) error) error {
	by := make([]int, len(c.SortBy))
	for i, name := range c.SortBy {
		by[i] = slices.Index(c.read, name)
	}
	sorter := rowsort.New(c.whole.Schema(), by, c.sortMemory())
	defer sorter.Close()
	if err := c.readRows(ctx, all, sorter.Add); err != nil {
		return err
	}
	// The runs are merged on one core while the rows are encoded on another.
	sorted := make(chan arrow.RecordBatch, 16)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(sorted)
		return sorter.Drain(ctx, func(record arrow.RecordBatch) error {
			select {
			case sorted <- record:
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
	})
	group.Go(func() error {
		for record := range sorted {
			if err := emit(record); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}
