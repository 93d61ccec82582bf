package scan

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/hudictl/hudictl/internal/hudi/fileview"
)

// Expected returns about the most that the rows of files of a stored size take once they are decoded, as a rule.
// A caller that reads many slices at once decides by this how many, and sets Options.Concurrent for the exceptions.
func Expected(stored int64) int64 { return 256<<10 + 8*stored }

// allowance is what one call of Map has of the table's room.
type allowance struct {
	*Scanner
	// held has the bytes of each slice's logs.
	held []int64

	expected int64
	decoded  atomic.Int64
	// beyond waits for one of the room's places for reads that have passed what was expected.
	beyond   func() error
	hasPlace bool
}

func (s *Scanner) newAllowance(ctx context.Context, all []fileview.Slice) *allowance {
	a := &allowance{Scanner: s, held: make([]int64, len(all)), expected: math.MaxInt64}
	if s.concurrent {
		var stored int64
		for _, slice := range all {
			stored += slice.Size()
		}
		a.expected = Expected(stored)
	}
	a.beyond = sync.OnceValue(func() error {
		err := send(ctx, s.store.Room().Unexpected, struct{}{})
		a.hasPlace = err == nil
		return err
	})
	return a
}

// batchRoom returns the bytes at which a batch must end.
func (a *allowance) batchRoom() (int64, error) {
	if a.decoded.Load() < a.expected {
		return min(a.batchBytes*3/2, a.expected/int64(ahead())), nil
	}
	return a.batchBytes * 3 / 2, a.beyond()
}

// leave is called once no task is left.
func (a *allowance) leave() {
	room := a.store.Room()
	for i := range a.held {
		room.Hold(&a.held[i], 0)
	}
	if a.hasPlace && a.kept != nil {
		*a.kept = true
	} else if a.hasPlace {
		<-room.Unexpected
	}
}

// KeepingPlace returns a scanner for one Concurrent read, whose rows count as held until release is called.
func (s *Scanner) KeepingPlace() (_ *Scanner, release func()) {
	own := *s
	own.kept = new(bool)
	return &own, func() {
		if *own.kept {
			<-s.store.Room().Unexpected
		}
	}
}
