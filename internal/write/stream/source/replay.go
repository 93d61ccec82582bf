package source

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/spill"
	"github.com/hudictl/hudictl/internal/rowio/input"
)

// replay holds the pieces of a pipe that no checkpoint has yet.
type replay struct {
	mu     sync.Mutex
	pieces []*keptPiece
	// base counts the records before the first piece. The first trim starts it at what earlier processes have read.
	base    int64
	started bool
	// filling takes new pieces, and has had filled bytes.
	filling *spill.Store
	filled  int64
}

// A store is dropped whole once all its pieces are durable, so each is kept small.
const (
	storeBytes  = 64 << 20
	storeMemory = 1 << 20
)

type keptPiece struct {
	// chunk lacks its data, which is in store.
	chunk input.Chunk
	size  int64
	data  io.ReaderAt
	store *spill.Store
	// records is -1 until the piece has been decoded.
	records atomic.Int64
}

// stamp gives the piece that is made of it its position, and has it report its records.
func (k *keptPiece) stamp(piece *Piece, nextLine int64) *Piece {
	piece.counted, piece.Position = k.records.Store, fmt.Sprintf("%s:%d", k.chunk.Name, nextLine-1)
	return piece
}

func (k *keptPiece) load() (input.Chunk, error) {
	chunk := k.chunk
	chunk.Data = make([]byte, k.size)
	if n, err := k.data.ReadAt(chunk.Data, 0); int64(n) < k.size {
		return chunk, fmt.Errorf("read the pipe's records again: %w", err)
	}
	return chunk, nil
}

func (r *replay) keep(chunk input.Chunk) (*keptPiece, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.filling == nil || r.filled > storeBytes {
		r.filling, r.filled = spill.New(storeMemory, ""), 0
	}
	data, err := r.filling.Put(chunk.Data)
	if err != nil {
		return nil, err
	}
	kept := &keptPiece{chunk: chunk, size: chunk.Len(), data: data, store: r.filling}
	kept.chunk.Data = nil
	kept.records.Store(-1)
	r.pieces, r.filled = append(r.pieces, kept), r.filled+kept.size
	return kept, nil
}

// trim forgets the pieces that a checkpoint holds. A checkpoint ends between two pieces.
func (r *replay) trim(durable int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.started {
		r.base, r.started = durable, true
	}
	for r.base < durable && len(r.pieces) > 0 && r.pieces[0].records.Load() >= 0 {
		first := r.pieces[0]
		r.pieces[0] = nil
		r.base, r.pieces = r.base+first.records.Load(), r.pieces[1:]
		if len(r.pieces) == 0 {
			r.filling = nil
		}
		if len(r.pieces) == 0 || r.pieces[0].store != first.store {
			_ = first.store.Close()
		}
	}
}

// rewind returns the pieces after that many records.
func (r *replay) rewind(records int64) ([]*keptPiece, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.base != records {
		return nil, fault.HistoryChanged.New("pipe_rewound",
			"the pipeline is back at record %d, and the pipe cannot give that again: resend from there", records)
	}
	return slices.Clone(r.pieces), nil
}

func (r *replay) close() {
	for _, kept := range r.pieces {
		_ = kept.store.Close() // a second Close does nothing
	}
}
