package tombstone

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/format/hfile"
	"github.com/hudictl/hudictl/timeline"
)

const (
	// storedBytes is about the least that an entry takes in a file, and heldBytes the most while that is being made.
	storedBytes, heldBytes = 20, 256
	// smallFile is the size up to which a file is merged with any new deletes.
	smallFile = 16 << 10
)

// maxEntries bounds a file, which is made in memory.
func (c *Change) maxEntries() int64 { return max(c.opts.Memory/8/heldBytes, 8) }

// extension is what a write adds to a chain: one file, or more if that would be too large.
type extension struct {
	*Scope
	// first and last are those of the next file.
	first, last int64
	merged      []file
	entries     int64
	names       []string
}

// Write stores the change for the writer that has claimed its scopes, and returns the names for its commit to Record.
func (c *Change) Write(ctx context.Context, instant timeline.Time, slot int) (names []string, _ error) {
	dirs := slices.Sorted(maps.Keys(c.scopes))
	planned, err := parallel.Map(ctx, dirs, func(ctx context.Context, dir string) (*extension, error) {
		return c.scopes[dir].plan(ctx, instant)
	})
	if err != nil {
		return nil, err
	}
	planned = slices.DeleteFunc(planned, func(x *extension) bool { return x == nil })
	limits := parallel.Limits{Width: parallel.Width, Weight: c.maxEntries()}
	weigh := func(x *extension) int64 { return x.entries }
	write := func(ctx context.Context, x *extension) error { return x.write(ctx, instant, slot) }
	if err := parallel.Weighted(ctx, planned, limits, weigh, write); err != nil {
		return nil, err
	}
	for _, x := range planned {
		names = append(names, x.names...)
	}
	return names, c.table.catchUp(ctx)
}

// plan returns nil if the chain stays as it is.
func (s *Scope) plan(ctx context.Context, instant timeline.Time) (*extension, error) {
	x := &extension{Scope: s, entries: s.count.Load()}
	if x.entries == 0 && !s.forget {
		return nil, nil
	}
	if err := s.load(ctx); err != nil {
		return nil, err
	}
	if len(s.chain) > 0 {
		x.first, x.last = s.chain[0].last+1, s.chain[0].last+1
	}
	switch {
	case s.forget && len(s.heeded()) < len(s.chain):
		for _, f := range s.heeded() {
			x.merge(f)
		}
		x.first = 0
	case x.entries == 0:
		return nil, nil
	case !s.opts.Overwrite:
		x.mergeSmaller(instant)
	}
	return x, nil
}

func (x *extension) merge(f file) {
	x.first, x.merged, x.entries = f.first, append(x.merged, f), x.entries+f.size/storedBytes
}

// mergeSmaller keeps each file of the chain over twice as large as the next, so that there are few to read.
func (x *extension) mergeSmaller(instant timeline.Time) {
	for _, f := range x.chain {
		tooLarge := f.size > max(smallFile, 2*x.entries*storedBytes) || x.entries+f.size/storedBytes > x.maxEntries()
		// A restore of a version 6 table can roll back a later instant that completed first, and keep ours.
		if tooLarge || f.instant > instant {
			return
		}
		x.merge(f)
	}
}

func (x *extension) write(ctx context.Context, instant timeline.Time, slot int) error {
	var held []entry
	flush := func() error {
		data, err := encode(x.opts.Ordering, held)
		if err != nil {
			return err
		}
		name := x.dir + fmt.Sprintf(nameFormat, x.first, x.last, instant, slot)
		x.names, held = append(x.names, name), held[:0]
		x.first, x.last = x.last+1, x.last+1
		return x.table.store.Put(ctx, Root+name, data)
	}
	add := func(e entry) (err error) {
		if int64(len(held)) == x.maxEntries() {
			err = flush()
		}
		held = append(held, e)
		return err
	}
	for _, f := range x.merged {
		if err := x.read(ctx, f, hfile.All(), add); err != nil {
			return err
		}
	}
	if err := x.eachAdded(add); err != nil {
		return err
	}
	return flush()
}
