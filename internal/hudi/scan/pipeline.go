package scan

import (
	"context"
	"iter"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/hudictl/hudictl/internal/hudi/fileview"
)

const (
	// maxAhead bounds the batches that are decoded ahead of the reader, however many cores there are.
	maxAhead = 24
	// maxOpenRemote is also the number of slices whose requests hide each other's latency.
	maxOpenRemote = 32
	// firstFetchBytes is about the most that opening a remote base file fetches.
	firstFetchBytes = 24 << 20
)

func ahead() int { return min(2*runtime.GOMAXPROCS(0), maxAhead) }

// task makes a batch, which lacks a Record if it has no rows. If it makes several, it gives all but the last to early.
// Tasks must be started in order, and all of them.
type task func(ctx context.Context, early func(Batch) error) (Batch, error)

// running is a task that is under way.
type running[T any] struct {
	early chan T
	last  *future[*T]
}

// future is a value that another goroutine is working out.
type future[T any] struct {
	done  chan struct{}
	value T
	err   error
}

func start[T any](group *sync.WaitGroup, work func() (T, error)) *future[T] {
	f := &future[T]{done: make(chan struct{})}
	group.Go(func() {
		defer close(f.done)
		f.value, f.err = work()
	})
	return f
}

func (f *future[T]) wait() (T, error) {
	<-f.done
	return f.value, f.err
}

// Batches yields the rows of slices in order, from a position in the first.
func (s *Scanner) Batches(ctx context.Context, all []fileview.Slice, from int64) iter.Seq2[Batch, error] {
	return Map(ctx, s, all, from, func(batch Batch) (Batch, error) { return batch, nil })
}

// Map is Batches, with work done on each batch by the goroutine that decoded it. Results come in order.
// An error is the last thing yielded, and no goroutine outlives the loop.
func Map[T any](
	ctx context.Context, s *Scanner, all []fileview.Slice, from int64, work func(Batch) (T, error),
) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		allowed := s.newAllowance(ctx, all)
		defer allowed.leave()
		var group sync.WaitGroup
		defer group.Wait()
		defer cancel()
		results := make(chan running[T], ahead())
		planned := start(&group, func() (struct{}, error) {
			defer close(results)
			return struct{}{}, s.eachTask(ctx, &group, all, allowed, from, func(next task) error {
				return send(ctx, results, startTask(ctx, &group, next, work))
			})
		})
		var none T
		for result := range results {
			if !result.yieldAll(yield) {
				return
			}
		}
		if _, err := planned.wait(); err != nil {
			yield(none, err)
		}
	}
}

func startTask[T any](ctx context.Context, group *sync.WaitGroup, next task, work func(Batch) (T, error)) running[T] {
	early := make(chan T)
	return running[T]{early, start(group, func() (*T, error) {
		defer close(early)
		batch, err := next(ctx, func(batch Batch) error {
			value, err := workOn(ctx, batch, work)
			if err != nil || value == nil {
				return err
			}
			return send(ctx, early, *value)
		})
		if err != nil {
			return nil, err
		}
		return workOn(ctx, batch, work)
	})}
}

func (r running[T]) yieldAll(yield func(T, error) bool) (more bool) {
	for value := range r.early {
		if !yield(value, nil) {
			return false
		}
	}
	value, err := r.last.wait()
	if err != nil {
		var none T
		yield(none, err)
		return false
	}
	return value == nil || yield(*value, nil)
}

func workOn[T any](ctx context.Context, batch Batch, work func(Batch) (T, error)) (*T, error) {
	if batch.Record == nil {
		return nil, nil
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	value, err := work(batch)
	return &value, err
}

func send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// eachTask gives the tasks of all slices to run, which blocks while enough are under way.
// Slices are opened ahead of their turn while their logs and first fetches seem to fit in the room.
func (s *Scanner) eachTask(
	ctx context.Context, group *sync.WaitGroup, all []fileview.Slice, a *allowance, from int64, run func(task) error,
) error {
	if err := s.checkMergeable(all); err != nil {
		return err
	}
	room, opened := semaphore.NewWeighted(s.openBytes()), make(chan *future[*reading], maxOpenRemote)
	opener := start(group, func() (struct{}, error) {
		defer close(opened)
		for i, slice := range all {
			if err := room.Acquire(ctx, s.weight(slice)); err != nil {
				return struct{}{}, context.Cause(ctx)
			}
			r := &reading{Scanner: s, slice: slice, number: i, allowed: a, held: &a.held[i]}
			if i == 0 {
				r.from = from
			}
			if err := send(ctx, opened, start(group, func() (*reading, error) { return r, r.open(ctx) })); err != nil {
				return struct{}{}, err
			}
		}
		return struct{}{}, nil
	})
	for opening := range opened {
		r, err := opening.wait()
		if err == nil {
			err = r.eachTask(ctx, run)
		}
		if err != nil {
			return err
		}
		s.store.Room().Hold(r.held, 0)
		room.Release(s.weight(r.slice))
	}
	_, err := opener.wait()
	return err
}

func (s *Scanner) openBytes() int64 { return max(s.store.Room().Size()*3/4, 1) }

// weight is a slice's share of openBytes.
func (s *Scanner) weight(slice fileview.Slice) int64 {
	size := fileview.SizeOf(slice.Logs)
	most := int64(min(runtime.GOMAXPROCS(0), maxAhead))
	if !s.store.IsLocal() {
		footersOnly := len(s.outputs) == 0 || s.wanted != nil && len(s.wanted.sorted) == 1
		most = maxOpenRemote
		if slice.Base != nil && !footersOnly {
			size += min(slice.Base.Size, firstFetchBytes)
		}
	}
	return min(max(size, s.openBytes()/max(most, 2), 1), s.openBytes())
}
