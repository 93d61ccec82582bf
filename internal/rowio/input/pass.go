package input

import (
	"context"
	"errors"
	"runtime"
	"sync"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/input/typed"
)

// maxWorkers bounds the memory of chunks in flight; more workers than this outrun one reader anyway.
const maxWorkers = 16

// maxLead is how many chunks may be finished behind one that is not. A sink takes long over the chunk
// that fills a row group, and the other workers must not stand idle meanwhile.
const maxLead = 32

// pass is one reading of the input.
type pass struct {
	*Source
	table *schema.Schema // helps to find headers
	width int            // values that a record becomes
	// sample ends the pass after a chunk's worth of input, or after sampleFiles small files.
	sample bool
	// skim gives one empty chunk for a typed file, whose types need no evidence.
	skim bool
	// spare holds the memory of finished chunks, unless it is nil.
	spare chan []byte
}

const sampleFiles = 32

// ordinaryChunk is a size that only a chunk with a large record passes.
const ordinaryChunk = 2 << 20

var errEnough = errors.New("no more chunks are wanted")

// chunks reads the files in order.
func (p pass) chunks(ctx context.Context, emit func(Chunk) error) error {
	var seq, before int64
	for _, f := range p.files {
		next := func(c Chunk) error {
			c.Seq, c.bytes, seq = seq, before+c.bytes, seq+1
			if err := emit(c); err != nil || !p.sample {
				return err
			}
			if c.bytes >= int64(p.chunkSize) || seq == sampleFiles || c.record == nil && !c.last {
				return errEnough
			}
			return nil
		}
		var err error
		switch {
		case typed.Reads(f.info.Format):
			err = p.typedChunks(ctx, f, next)
		case f.sheets != nil:
			err = p.sheetChunks(ctx, f, next)
		default:
			err = p.textChunks(ctx, f, next)
		}
		if errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return inFile(f.name, err)
		}
		before += max(f.size, 0)
	}
	return nil
}

// sheetChunks counts each sheet as an equal share of its workbook's bytes.
func (p pass) sheetChunks(ctx context.Context, f *file, emit func(Chunk) error) error {
	for i, sheet := range f.sheets {
		err := p.textChunks(ctx, sheet, func(c Chunk) error {
			sheetsDone := float64(i) + float64(c.bytes)/float64(max(sheet.size, 1))
			c.bytes = int64(float64(f.size) * sheetsDone / float64(len(f.sheets)))
			return emit(c)
		})
		f.info.TitleRows, f.info.NoHeader = f.sheets[0].info.TitleRows, f.sheets[0].info.NoHeader
		if err != nil {
			return inFile(sheet.name, err)
		}
	}
	return nil
}

// isLarge reports whether that many chunks like this one would be more than a record may be.
func (s *settings) isLarge(c Chunk, many int) bool {
	return c.size() > max(s.Memory.InputRow().Bytes/int64(many), ordinaryChunk)
}

// worker is one goroutine's way to turn a chunk into a result.
type worker[T any] = func(context.Context, Chunk) (T, error)

// task is a chunk on its way through a worker.
type task[T any] struct {
	Chunk
	result T
	err    error
	done   chan struct{}
}

// run works on the chunks in parallel, and gathers the results, without the chunks' content, in input order. So of
// several errors it returns the earliest, and the outcome does not depend on timing.
func run[T any](ctx context.Context, p pass, newWorker func() worker[T], gather func(Chunk, T) error) error {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()

	workers := min(runtime.GOMAXPROCS(0), maxWorkers)
	todo, ordered := make(chan *task[T], 1), make(chan *task[T], workers+maxLead)
	p.spare = make(chan []byte, workers+4)
	var readErr error
	running.Go(func() {
		defer close(todo)
		defer close(ordered)
		readErr = p.chunks(ctx, func(c Chunk) error {
			// The memory has room for the copies of one record of the largest size.
			t, alone := &task[T]{Chunk: c, done: make(chan struct{})}, p.isLarge(c, workers+2)
			select {
			case ordered <- t:
				todo <- t
				if alone {
					<-t.done
				}
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	for range workers {
		running.Go(func() { work(ctx, p, todo, sync.OnceValue(newWorker)) })
	}
	for t := range ordered {
		<-t.done
		if t.err == nil {
			t.err = gather(t.Chunk, t.result)
		}
		if t.err != nil {
			return t.err
		}
	}
	return readErr
}

func work[T any](ctx context.Context, p pass, todo <-chan *task[T], own func() worker[T]) {
	for t := range todo {
		if t.err = ctx.Err(); t.err == nil {
			t.result, t.err = own()(ctx, t.Chunk)
		}
		if t.Data != nil && cap(t.Data) <= 2*p.chunkSize {
			select {
			case p.spare <- t.Data:
			default:
			}
		}
		t.Data, t.record = nil, nil
		close(t.done)
	}
}
