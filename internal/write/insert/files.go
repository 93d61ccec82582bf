package insert

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/format/basefile"
	"github.com/hudictl/hudictl/internal/format/bloom"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/bucket"
	"github.com/hudictl/hudictl/internal/protocol/datafile"
	"github.com/hudictl/hudictl/markers"
	"github.com/hudictl/hudictl/timeline"
)

// maxOpenFiles is how many files are written at once, to hide a store's latency and a disk's syncs.
const maxOpenFiles = 64

// plannedFile is a run of one partition's groups.
type plannedFile struct {
	datafile.Planned
	id     string
	groups []*group
	// size is an estimate that errs high. The rows are numbered from firstRow.
	size, rows, firstRow int64
	// stat is set once the file is written.
	stat timeline.WriteStat
}

// WriteFiles writes every row into new file groups. It is called once, after the last Add has returned.
func (b *Buffer) WriteFiles(ctx context.Context, target datafile.Target) ([]timeline.WriteStat, error) {
	if len(b.early) > 0 {
		return nil, fmt.Errorf("batch %d was never added", b.next)
	}
	b.raw.Trim()
	stamp := basefile.Stamp{Instant: target.Instant(), Slot: target.Slot(), Count: b.opts.Numbered}
	files := b.plan(stamp)
	if len(files) == 0 {
		return nil, nil
	}
	marks := make([]datafile.Planned, len(files))
	for i, f := range files {
		marks[i] = f.Planned
	}
	if err := target.Mark(ctx, marks...); err != nil {
		return nil, err
	}

	limits := parallel.Limits{Width: maxOpenFiles, Weight: b.opts.Memory / 4}
	weight := func(f *plannedFile) int64 { return min(f.memory(), limits.Weight/2) }
	err := parallel.Weighted(ctx, files, limits, weight, func(ctx context.Context, f *plannedFile) error {
		return b.writeFile(ctx, target, f, stamp)
	})
	if err != nil {
		return nil, err
	}
	stats := make([]timeline.WriteStat, len(files))
	for i, f := range files {
		stats[i] = f.stat
	}
	return stats, nil
}

// MoveInto adds a partition's rows to another's file, ahead of WriteFiles. It is safe for concurrent use.
func (b *Buffer) MoveInto(ctx context.Context, path string, file *basefile.File, stamp basefile.Stamp) error {
	b.mu.Lock()
	groups := b.partitions[path].groups
	delete(b.partitions, path)
	b.mu.Unlock()
	for _, g := range groups {
		if err := b.writeGroup(ctx, file, g, stamp, stamp.Take(g.rows)); err != nil {
			return err
		}
	}
	return nil
}

// memory estimates what writing the file takes: a group or an upload's parts, and three copies of the bloom filter.
func (f *plannedFile) memory() int64 { return 512<<10 + min(f.size, 20<<20) + 11*f.rows }

func (b *Buffer) plan(stamp basefile.Stamp) (files []*plannedFile) {
	prefix := bucket.Unlike(b.opts.NewID())
	for _, path := range b.Partitions() {
		var f *plannedFile
		for _, g := range b.partitions[path].groups {
			size := g.fileSize()
			if f == nil || f.size+size > b.opts.MaxFileSize || f.rows+g.rows > bloom.MaxKeys {
				f = &plannedFile{id: fmt.Sprintf("%s-%d", prefix, len(files))}
				name := filename.Base(f.id, filename.Token(stamp.Slot), stamp.Instant)
				f.Planned = datafile.Planned{Partition: path, Name: name, Kind: markers.Create}
				files = append(files, f)
			}
			f.groups, f.size, f.rows = append(f.groups, g), f.size+size, f.rows+g.rows
		}
	}
	for _, f := range files {
		f.firstRow = stamp.Take(f.rows)
	}
	return files
}

// fileSize estimates what the group adds to a file.
func (g *group) fileSize() int64 {
	if g.Group == nil {
		return g.size + g.rows*basefile.RowOverhead
	}
	return g.Size
}

func (b *Buffer) writeFile(ctx context.Context, target datafile.Target, f *plannedFile, stamp basefile.Stamp) error {
	out, err := target.Create(ctx, f.Path())
	if err != nil {
		return err
	}
	defer out.Abort()
	file, row := b.format.NewFile(out, f.Partition, f.Name, stamp.Instant), f.firstRow
	for _, g := range f.groups {
		if err := b.writeGroup(ctx, file, g, stamp, row); err != nil {
			return err
		}
		row += g.rows
	}
	if err := file.Close(); err != nil {
		return err
	}
	f.stat = timeline.WriteStat{
		FileID: f.id, Path: f.Path(), Partition: f.Partition, PrevCommit: timeline.NoPrevCommit,
		Writes: f.rows, Inserts: f.rows, BytesWritten: file.Size(), FileSize: file.Size(),
	}
	return out.Commit()
}

// writeGroup holds an encoder only while it computes, and never while the store makes it wait.
func (b *Buffer) writeGroup(ctx context.Context, file *basefile.File, g *group, stamp basefile.Stamp, row int64) error {
	defer func() { g.Part = basefile.Part{} }()
	if g.Group == nil {
		if err := b.encode(ctx, g, inMemory); err != nil {
			return err
		}
	}
	var numbers basefile.Part
	err := b.withEncoder(ctx, func(e *basefile.Encoder) (err error) {
		var body []byte
		numbers.Group, body = e.EncodeNumbers(g.Group, stamp, row)
		numbers.Body, err = inMemory(body)
		return err
	})
	if err != nil {
		return err
	}
	return file.Append(g.Part, numbers)
}

func inMemory(body []byte) (io.ReaderAt, error) { return bytes.NewReader(bytes.Clone(body)), nil }
