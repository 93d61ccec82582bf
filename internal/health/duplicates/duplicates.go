// Package duplicates finds the keys that a table holds more than once, and of each the row that an upsert would keep.
//
// A key is its values, and not its text, which depends on its writer. Keys are read twice. The first reading keeps
// only hashes, to learn which repeat; the second follows the keys that have those hashes. Where either would outgrow
// its memory it is made again, for a part of the hashes each time.
package duplicates

import (
	"bytes"
	"context"
	"hash/maphash"
	"math"
	"slices"

	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/write/existing"
)

// Found is the duplicates among some slices.
type Found struct {
	// Keys counts those that are stored more than once, and Extra their rows beyond one each.
	Keys, Extra int64
	Examples    []*Duplicate
	Spellings
	// BySlice has an entry for each slice.
	BySlice []InSlice
}

// Duplicate is a key that is stored more than once.
type Duplicate struct {
	Key    string
	Copies int
	Files  []string
}

// InSlice is what was found in one slice.
type InSlice struct {
	// Winners and Losers hold the positions of the rows whose keys are stored again, in order.
	Winners, Losers []int64
	// Misspelled says that the slice has rows that do not fit the chosen spelling.
	Misspelled bool
}

const (
	maxExamples = 20
	// bytesPerKey is about what following one key takes.
	bytesPerKey = 256
)

type finder struct {
	*Reader
	memory int64
	seed   maphash.Seed
	found  Found
}

// Find reads the keys of slices that are ordered by partition. Beyond memory it holds 8 bytes for each duplicate row.
func Find(ctx context.Context, t existing.Table, all []fileview.Slice, memory int64) (Found, error) {
	reader, err := NewReader(ctx, t, false)
	if err != nil {
		return Found{}, err
	}
	bySlice := make([]InSlice, len(all))
	f := &finder{Reader: reader, memory: memory, seed: maphash.MakeSeed(), found: Found{BySlice: bySlice}}
	if err := f.compareSpellings(ctx, all); err != nil {
		return Found{}, err
	}
	// Rows of one partition may lie in several directories. If paths are formatted times, nothing tells which rows
	// those are but equal values.
	strayed := f.found.Misplaced > 0
	for first := 0; first < len(all) && (!strayed || f.generator.FormatsPaths()); {
		end := first + 1
		for end < len(all) && (t.Config.GlobalKeys || all[end].Partition == all[first].Partition) {
			end++
		}
		if err := f.search(ctx, scope{slices: all[first:end], found: bySlice[first:end]}); err != nil {
			return Found{}, err
		}
		first = end
	}
	if strayed {
		err = f.search(ctx, scope{slices: all, found: bySlice, byPartition: true, before: slices.Clone(bySlice)})
	}
	return f.found, err
}

// scope is the slices among which a key is to be unique.
type scope struct {
	slices []fileview.Slice
	found  []InSlice
	// byPartition says that rows of one key also have the same partition values. The losers in before are left out.
	byPartition bool
	before      []InSlice
}

// each lends visit the rows that contend, each with the bytes that stand for its key.
func (f *finder) each(ctx context.Context, s scope, visit func(rows *Rows, row int, key []byte)) error {
	var key []byte
	for rows, err := range f.Read(ctx, s.slices) {
		if err != nil {
			return err
		}
		for row := range rows.Len() {
			key = key[:0]
			if s.byPartition {
				if _, lost := slices.BinarySearch(s.before[rows.Slice].Losers, rows.Position(row)); lost {
					continue
				}
				key = rows.partitionValues.Append(key, row)
			}
			key = rows.appendKey(key, row)
			visit(rows, row, key)
		}
	}
	return nil
}

// search adds the winners and losers of a scope to s.found, and leaves them in order.
func (f *finder) search(ctx context.Context, s scope) error {
	for low := uint64(0); ; {
		repeated, high, err := f.repeatedHashes(ctx, s, low)
		if err != nil {
			return err
		}
		for part := range slices.Chunk(repeated, int(max(1, f.memory/4/bytesPerKey))) {
			if err := f.follow(ctx, s, part); err != nil {
				return err
			}
		}
		if high == math.MaxUint64 {
			break
		}
		low = high + 1
	}
	for _, in := range s.found {
		slices.Sort(in.Winners)
		slices.Sort(in.Losers)
	}
	return nil
}

// repeatedHashes returns, in order, those from low up to a bound that it chooses so that they fit in memory.
func (f *finder) repeatedHashes(ctx context.Context, s scope, low uint64) (repeated []uint64, high uint64, _ error) {
	var hashes []uint64
	high, room := math.MaxUint64, int(max(8, f.memory/8/8))
	err := f.each(ctx, s, func(_ *Rows, _ int, key []byte) {
		if hash := maphash.Bytes(f.seed, key); low <= hash && hash <= high {
			hashes = append(hashes, hash)
		}
		if len(hashes) >= room {
			hashes, high = shrink(hashes, high)
		}
	})
	if err != nil {
		return nil, 0, err
	}
	slices.Sort(hashes)
	for i := 1; i < len(hashes); i++ {
		if hashes[i] == hashes[i-1] {
			repeated = append(repeated, hashes[i])
		}
	}
	return slices.Compact(repeated), high, nil
}

// shrink keeps at most two of each hash, and lowers the bound if they would still fill half the room.
func shrink(hashes []uint64, high uint64) ([]uint64, uint64) {
	slices.Sort(hashes)
	kept := hashes[:2]
	for _, hash := range hashes[2:] {
		if hash == kept[len(kept)-2] {
			continue
		}
		if len(kept) >= len(hashes)/2 && hash != kept[len(kept)-1] {
			return kept, hash - 1
		}
		kept = append(kept, hash)
	}
	return kept, high
}

// contest is the rows of one key so far.
type contest struct {
	copies int
	// The rest describes the best row.
	rank     []byte
	slice    int
	position int64
	example  *Duplicate
}

// follow settles the keys that have one of the hashes.
func (f *finder) follow(ctx context.Context, s scope, hashes []uint64) error {
	contests := make(map[string]*contest, len(hashes))
	var rank []byte
	err := f.each(ctx, s, func(rows *Rows, row int, key []byte) {
		if _, wanted := slices.BinarySearch(hashes, maphash.Bytes(f.seed, key)); !wanted {
			return
		}
		rank = rows.appendRank(rank[:0], row)
		c, slice, position := contests[string(key)], rows.Slice, rows.Position(row)
		if c == nil {
			contests[string(key)] = &contest{copies: 1, rank: slices.Clone(rank), slice: slice, position: position}
			return
		}
		c.copies++
		if c.copies == 2 && len(f.found.Examples) < maxExamples {
			c.example = &Duplicate{Key: rows.keyText(row), Files: []string{s.slices[c.slice].Files()[0].Path}}
			f.found.Examples = append(f.found.Examples, c.example)
		}
		c.example.add(c.copies, s.slices[slice])
		// Of two rows that one write stored, the later in the file came later in its input.
		if bytes.Compare(rank, c.rank) >= 0 {
			c.rank = append(c.rank[:0], rank...)
			c.slice, c.position, slice, position = slice, position, c.slice, c.position
		}
		s.found[slice].Losers = append(s.found[slice].Losers, position)
	})
	if err != nil {
		return err
	}
	for _, c := range contests {
		if c.copies > 1 {
			f.found.Keys, f.found.Extra = f.found.Keys+1, f.found.Extra+int64(c.copies-1)
			s.found[c.slice].Winners = append(s.found[c.slice].Winners, c.position)
		}
	}
	return nil
}

func (d *Duplicate) add(copies int, slice fileview.Slice) {
	const maxFiles = 4
	if d == nil {
		return
	}
	d.Copies = copies
	if file := slice.Files()[0].Path; len(d.Files) < maxFiles && !slices.Contains(d.Files, file) {
		d.Files = append(d.Files, file)
	}
}
