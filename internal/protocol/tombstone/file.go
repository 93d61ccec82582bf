package tombstone

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/versioned"
	"github.com/hudictl/hudictl/internal/format/hfile"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/format/sortkey"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// file is one link of a chain. Links are numbered, and a file stands in for all from first to last.
type file struct {
	// name is its key below Root.
	name, dir   string
	first, last int64
	instant     timeline.Time
	size        int64
	stored      time.Time
}

// nameFormat holds first, last, the instant and the writer's slot.
const nameFormat = "%d-%d-%v-%d.hfile"

func newestFirst(a, b file) int {
	return cmp.Or(cmp.Compare(b.last, a.last), cmp.Compare(b.name, a.name))
}

// list returns the files below a directory of Root.
func list(ctx context.Context, st *store.Store, dir string) (files []file, _ error) {
	objects, err := st.List(ctx, Root+dir)
	for _, object := range objects {
		f := file{name: strings.TrimPrefix(object.Key, Root), size: object.Size, stored: object.ModTime}
		scope, base, _ := strings.Cut(f.name, "/")
		var instant, slot uint64
		if n, _ := fmt.Sscanf(base, nameFormat, &f.first, &f.last, &instant, &slot); n == 4 {
			f.dir, f.instant = scope+"/", timeline.Time(fmt.Sprint(instant))
			files = append(files, f)
		}
	}
	return files, err
}

// digest stands for a key, which is never stored.
type digest [16]byte

func digestOf(scope, key string) digest {
	var room [128]byte
	sum := sha256.Sum256(append(append(append(room[:0], scope...), 0), key...))
	return digest(sum[:len(digest{})])
}

func dirOf(scope string) string {
	sum := digestOf(scope, "")
	return hex.EncodeToString(sum[:]) + "/"
}

// entry is one delete. In a file, the digest is the cell's key, and the rest its value.
type entry struct {
	digest digest
	// second is when it was written, in Unix time.
	second int64
	// rank is the sort key of its ordering values.
	rank []byte
}

const secondBytes = 8

// header takes the place of an HFile's schema.
type header struct {
	Format int `json:"format"`
	// Ordering is the Avro schema of the columns that the ranks were made from.
	Ordering string `json:"ordering"`
}

// encode keeps one entry for each key, with its greatest rank and its latest time.
func encode(ordering *schema.Schema, entries []entry) ([]byte, error) {
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(bytes.Compare(a.digest[:], b.digest[:]), bytes.Compare(b.rank, a.rank))
	})
	var cells []hfile.Cell
	for len(entries) > 0 {
		best := entries[0]
		for ; len(entries) > 0 && entries[0].digest == best.digest; entries = entries[1:] {
			best.second = max(best.second, entries[0].second)
		}
		value := append(binary.BigEndian.AppendUint64(nil, uint64(best.second)), best.rank...)
		cells = append(cells, hfile.Cell{Key: string(best.digest[:]), Value: value})
	}
	text, err := json.Marshal(header{Format: format, Ordering: ordering.Avro("ordering")})
	if err != nil {
		return nil, err
	}
	return hfile.Encode(string(text), cells)
}

// read visits the selected entries that are still remembered, with their ranks as the ordering columns now make them.
func (c *Change) read(ctx context.Context, f file, selected hfile.Selection, visit func(entry) error) error {
	if c.table.outlived(f, 0) {
		return nil
	}
	err := c.readCells(ctx, f, selected, visit)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return fault.Moved("%s is gone", Root+f.name)
	case fault.IsDamaged(err):
		return fmt.Errorf("%w. It holds no rows: "+
			"without it, late rows can bring back the keys whose deletes it remembers", err)
	}
	return err
}

func (c *Change) readCells(ctx context.Context, f file, selected hfile.Selection, visit func(entry) error) error {
	key := Root + f.name
	reader, err := c.table.store.NewReader(ctx, key, f.size)
	if err != nil {
		return err
	}
	defer reader.Close()
	stored, err := hfile.Open(reader, f.size, key)
	if err != nil {
		return err
	}
	var head header
	if err := versioned.Decode(key, []byte(stored.Schema()), format, &head); err != nil {
		return err
	}
	was, err := schema.ParseAvro(head.Ordering)
	if err != nil {
		return fault.Damaged(key, err)
	}
	convert, ok := sortkey.Converter(was.Fields, c.opts.Ordering.Fields)
	if !ok {
		return nil // another engine has changed what rows are ordered by
	}
	oldest := c.table.now.Add(-Life).Unix()
	for cell, err := range stored.Cells(selected) {
		if err != nil {
			return err
		}
		if len(cell.Key) != len(digest{}) || len(cell.Value) < secondBytes {
			return fault.Damaged(key, errors.New("an entry is too short"))
		}
		e := entry{digest: digest([]byte(cell.Key)), second: int64(binary.BigEndian.Uint64(cell.Value))}
		if e.second < oldest {
			continue
		}
		if e.rank, err = convert(cell.Value[secondBytes:]); err != nil {
			return fault.Damaged(key, err)
		}
		if err := visit(e); err != nil {
			return err
		}
	}
	return nil
}
