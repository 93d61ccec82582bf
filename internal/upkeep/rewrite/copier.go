package rewrite

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/base/spill"
	"github.com/hudictl/hudictl/internal/format/basefile"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/format/rowsort"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/scan"
	"github.com/hudictl/hudictl/internal/protocol/datafile"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/writer"
	"github.com/hudictl/hudictl/markers"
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

// NewBase names the base file that a writer makes for a file group.
func NewBase(target datafile.Target, partition, fileID string, kind markers.Kind) datafile.Planned {
	name := filename.Base(fileID, filename.Token(target.Slot()), target.Instant())
	return datafile.Planned{Partition: partition, Name: name, Kind: kind}
}

// Copier writes the rows of slices, as a reader sees them, into base files.
type Copier struct {
	snap   *snapshot.Snapshot
	target datafile.Target
	// own is the table's columns, and stored those of the new files, which may also have Flink's operation column.
	own, stored *schema.Schema
	// read holds the columns of the records that are written.
	read []string

	memory   int64
	progress func(rows int64)
	rows     atomic.Int64
}

// NewCopier returns a copier for those units. Their first file tells whether rows have Flink's operation column.
func NewCopier(ctx context.Context, w *writer.Writer, units []Unit, opts Options) (*Copier, error) {
	own, err := Columns(ctx, &w.Snapshot)
	changelog := false
	if err == nil && len(units) > 0 {
		changelog, err = hasOperations(ctx, w.Store, units[0].Files()[0])
	}
	if err != nil {
		return nil, err
	}
	c := &Copier{snap: &w.Snapshot, target: w.Target(), own: own, stored: own, progress: opts.Progress}
	if changelog {
		operation := schema.Field{Name: schema.OperationColumn, Type: schema.Of(schema.String), Nullable: true}
		c.stored = own.WithFields(append([]schema.Field{operation}, own.Fields...))
	}
	c.read, c.memory = KeptColumns(c.stored).Names(), cmp.Or(opts.Memory, spill.DefaultMemory)
	return c, nil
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
	job := copying{Copier: c, Shape: shape}
	job.layout = basefile.NewFormat(c.snap.Config, c.stored, basefile.Options{GroupSize: int(groupSize)})
	reading := scan.Options{Columns: c.read, Concurrent: true}
	if job.whole, err = scan.New(ctx, c.snap.Store, c.snap.Config, c.snap.History, c.own, reading); err != nil {
		return nil, err
	}
	first, order := make([]datafile.Planned, len(copies)), make([]int, len(copies))
	for i, work := range copies {
		first[i], order[i] = work.First, i
	}
	if err := c.target.Mark(ctx, first...); err != nil {
		return nil, err
	}
	files = make([][]timeline.WriteStat, len(copies))
	limits := parallel.Limits{Width: max(maxCopies, runtime.GOMAXPROCS(0)), Weight: c.memory / 2}
	weight := func(i int) int64 { return job.weight(copies[i].Unit) }
	return files, parallel.Weighted(ctx, order, limits, weight, func(ctx context.Context, i int) (err error) {
		files[i], err = job.copy(ctx, copies[i])
		return err
	})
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
	var release func()
	c.whole, release = c.whole.KeepingPlace()
	defer release()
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

type sink = func(arrow.RecordBatch) error

func (c copying) readRows(ctx context.Context, all []fileview.Slice, emit sink) error {
	for batch, err := range c.whole.Batches(ctx, all, 0) {
		if err != nil {
			return err
		}
		if err := emit(batch.Record); err != nil {
			return err
		}
	}
	return nil
}

func (c copying) readSorted(ctx context.Context, all []fileview.Slice, emit sink) error {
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
	sorted := make(chan arrow.RecordBatch, 8)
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
