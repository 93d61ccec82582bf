package keyed

import (
	"bytes"
	"context"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/keygen"
)

// checkCollisions fails if one of a shard's record keys stands for different values, in the input or in a stored row.
func (j *job) checkCollisions(ctx context.Context, s *shard, candidates []*edit, takes func(key string) bool) error {
	doubtful := s.input.Doubtful()
	if doubtful == nil || s.input.judged {
		return nil
	}
	stored := keygen.StoredColumns(j.cfg, j.columns)
	inStored, err := keygen.FindFields(stored, j.cfg.KeyFields)
	if err != nil {
		return err
	}
	inInput, err := keygen.FindFields(s.input.schema, j.cfg.KeyFields)
	if err != nil {
		return err
	}
	// An entry's rank holds its values.
	x, layout := newIndex(0, 0), s.input.schema.Arrow()
	var own []byte
	err = s.each(ctx, func(batch inputBatch) error {
		values := inInput.In(array.NewRecordBatch(layout, batch.columns(), int64(batch.keys.Len())))
		for row := range batch.keys.Len() {
			key := batch.keys.Value(row)
			if !doubtful(key) || !takes(key) {
				continue
			}
			own = values.Append(own[:0], row)
			if position, isNew := x.obtain(key); isNew {
				x.setRank(&x.entries[position], own)
			} else if !bytes.Equal(own, x.rank(&x.entries[position])) {
				return collision(key, "another row of the input", values.Text(row))
			}
		}
		return nil
	})
	if err != nil || len(x.entries) == 0 {
		return err
	}
	return j.lookUp(ctx, x, candidates, stored.Names()[1:], false, func(found hits) error {
		values := inStored.In(found.Record)
		for i, row := range found.rows {
			e := &x.entries[found.entries[i]]
			own = values.Append(own[:0], int(row))
			if !bytes.Equal(own, x.rank(e)) {
				return collision(x.key(e), "a row in "+found.edit.slice.Files()[0].Path, values.Text(int(row)))
			}
		}
		return nil
	})
}

func collision(key, other, values string) error {
	return fault.BadInput.New("key_collision", "the record key %.200q is also that of %s, "+
		"whose key columns differ (%.200s), and Hudi cannot tell the two apart", key, other, values)
}
