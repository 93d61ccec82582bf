package rewrite

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hudictl/hudictl/internal/format/basefile"
	"github.com/hudictl/hudictl/internal/format/bloom"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/protocol/datafile"
	"github.com/hudictl/hudictl/timeline"
)

// output is the files of one copy. A file is begun by its first row.
type output struct {
	copying
	work Copy
	next datafile.Planned
	// all holds the numbers from 0 on.
	all []int32

	// file and base are nil between files.
	file  datafile.File
	base  *basefile.Writer
	stats []timeline.WriteStat
}

func (o *output) write(ctx context.Context, record arrow.RecordBatch) error {
	for len(o.all) < int(record.NumRows()) {
		o.all = append(o.all, int32(len(o.all)))
	}
	for rows := range slices.Chunk(o.all[:record.NumRows()], o.layout.Step(record)) {
		if err := o.open(ctx); err != nil {
			return err
		}
		if err := o.base.WriteRows(record, rows); err != nil {
			return err
		}
		if o.work.Next != nil && (o.base.Size() >= o.MaxFileSize || o.base.Rows() >= bloom.MaxKeys) {
			if err := o.commit(); err != nil {
				return err
			}
		}
	}
	if o.progress != nil {
		o.progress(o.rows.Add(record.NumRows()))
	}
	return nil
}

func (o *output) open(ctx context.Context) (err error) {
	if o.file != nil {
		return nil
	}
	if len(o.stats) > 0 {
		o.next = o.work.Next()
		if err := o.target.Mark(ctx, o.next); err != nil {
			return err
		}
	}
	if o.file, err = o.target.Create(ctx, o.next.Path()); err != nil {
		return err
	}
	o.base = o.layout.NewWriter(o.file, o.next.Partition, o.next.Name)
	return nil
}

func (o *output) commit() error {
	if err := o.base.Close(); err != nil {
		return err
	}
	name, _ := filename.Parse(o.next.Name)
	o.stats = append(o.stats, timeline.WriteStat{
		FileID: name.FileID, Path: o.next.Path(), Partition: o.next.Partition, PrevCommit: timeline.NoPrevCommit,
		Writes: o.base.Rows(), BytesWritten: o.base.Size(), FileSize: o.base.Size(),
	})
	file := o.file
	o.file, o.base = nil, nil
	return file.Commit()
}

func (o *output) finish(ctx context.Context) ([]timeline.WriteStat, error) {
	if o.work.KeepEmpty && len(o.stats) == 0 {
		if err := o.open(ctx); err != nil {
			return nil, err
		}
	}
	if o.file == nil {
		return o.stats, nil
	}
	err := o.commit()
	return o.stats, err
}

func (o *output) abort() {
	if o.file != nil {
		o.file.Abort()
	}
}
