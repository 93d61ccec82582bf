package markers

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hudictl/hudictl/timeline"
)

const (
	batchPrefix = "MARKERS"
	typeFile    = "MARKERS.type"
	batchedType = "TIMELINE_SERVER_BASED"
)

// BatchOptions configures the batched strategy.
type BatchOptions struct {
	// Slot numbers the writer's file. No two writers of an instant may share one.
	Slot int
	// Interval is how long a request waits for others to join its batch.
	Interval time.Duration
	// Callers returns how many goroutines may be asking for markers now. A batch that they have all joined is
	// written at once. Nil means one.
	Callers func() int
}

// batched does the job of Hudi's timeline server. The request that opens a batch waits, writes and answers the others.
type batched struct {
	store Store
	dir   string
	gate  Gate
	opts  BatchOptions

	mu   sync.Mutex
	open *batch

	// turn is held by the leader that is writing, and guards the fields below.
	turn    chan struct{}
	content []byte
	typed   bool
}

type batch struct {
	lines    []byte
	requests int
	joined   chan struct{}
	done     chan struct{}
	err      error
}

// Batched returns the strategy that gathers requests and keeps all of a writer's markers in one object.
func Batched(store Store, instant timeline.Time, gate Gate, opts BatchOptions) Strategy {
	if opts.Callers == nil {
		opts.Callers = func() int { return 1 }
	}
	return &batched{store: store, dir: Dir(instant), gate: gate, opts: opts, turn: make(chan struct{}, 1)}
}

func (s *batched) Mark(ctx context.Context, markers ...Marker) error {
	if err := validate(markers); err != nil {
		return err
	}
	current, leads := s.join(markers)
	if leads {
		current.err = s.lead(ctx, current)
		close(current.done)
		return current.err
	}
	select {
	case <-current.done:
		return current.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *batched) join(markers []Marker) (current *batch, leads bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	leads = s.open == nil
	if leads {
		s.open = &batch{joined: make(chan struct{}, 1), done: make(chan struct{})}
	}
	for _, marker := range markers {
		s.open.lines = append(append(s.open.lines, marker.String()...), '\n')
	}
	s.open.requests++
	select {
	case s.open.joined <- struct{}{}:
	default:
	}
	return s.open, leads
}

func (s *batched) lead(ctx context.Context, current *batch) error {
	s.gather(ctx, current)
	// The batch stays open while the one before it is being written.
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.mu.Lock()
	s.open = nil
	s.mu.Unlock()
	if err := s.flush(ctx, current.lines); err != nil {
		return err
	}
	return s.gate(ctx)
}

func (s *batched) gather(ctx context.Context, current *batch) {
	interval := time.NewTimer(s.opts.Interval)
	defer interval.Stop()
	for !s.full(current) {
		select {
		case <-current.joined:
		case <-interval.C:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (s *batched) full(current *batch) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return current.requests >= s.opts.Callers()
}

// flush overwrites the writer's file. The lines of a flush that fails are forgotten, as their files are never begun.
func (s *batched) flush(ctx context.Context, lines []byte) error {
	if !s.typed {
		if err := s.store.Put(ctx, s.dir+typeFile, []byte(batchedType)); err != nil {
			return err
		}
		s.typed = true
	}
	content := slices.Concat(s.content, lines)
	if err := s.store.Put(ctx, s.dir+batchPrefix+strconv.Itoa(s.opts.Slot), content); err != nil {
		return err
	}
	s.content = content
	return nil
}
