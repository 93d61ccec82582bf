package existing

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/bucket"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/scan"
	"github.com/hudictl/hudictl/timeline"
)

// Buckets returns the table's bucket index, or nil if it has none. For a table without one, it reads no more than
// the latest commit that has files. Unless they are zero, count and hash ("0.x" or "1.x") are what the user says.
func (t Table) Buckets(ctx context.Context, count int, hash string) (*bucket.Index, error) {
	cfg := t.Config
	latest, err := t.latestFiles(ctx)
	if err != nil {
		return nil, err
	}
	recorded, declared := cfg.Buckets()
	if count != 0 && recorded != 0 && count != recorded {
		return nil, fault.Refused.New("bucket_mismatch",
			"the table has %d buckets, not %d: leave --buckets out", recorded, count)
	}
	isBucket := func(fileID string) bool { _, ok := bucket.InFileID(fileID); return ok }
	expected := count != 0 || declared
	if !expected && !slices.ContainsFunc(latest, func(f timeline.WriteStat) bool { return isBucket(f.FileID) }) {
		return nil, nil
	}
	var stored []fileview.Slice
	if t.History != nil {
		view, err := t.View(ctx, nil)
		if err != nil {
			return nil, err
		}
		stored = view.Slices()
	}
	stray := slices.IndexFunc(stored, func(s fileview.Slice) bool { return !isBucket(s.FileID) })
	switch {
	case !expected && (stray >= 0 || len(cfg.KeyFields) == 0):
		return nil, nil // a random id only looked like a bucket's
	case stray >= 0:
		return nil, fault.Refused.New("bucket_mismatch", "the table has no bucket index: "+
			"file group %s of partition %q is in no bucket", stored[stray].FileID, stored[stray].Partition)
	case len(cfg.KeyFields) == 0:
		return nil, fault.Refused.New("no_key", "the table has no key, so its rows cannot be hashed into buckets")
	}
	index, err := t.inferBuckets(ctx, stored, cmp.Or(count, recorded))
	if err != nil {
		return nil, err
	}
	index.FixedIDs = slices.ContainsFunc(stored, func(s fileview.Slice) bool { return bucket.IsFixed(s.FileID) })
	if cfg.Version.UsedByHudi0() {
		index.Old = parallel.OnceValues(func() (bool, error) { return t.hashesAsOld(ctx, stored, index, hash) })
	}
	return &index, nil
}

// hashesAsOld reports whether the table's writers hash as Hudi 0.x does, by the latest group whose keys tell.
func (t Table) hashesAsOld(ctx context.Context, stored []fileview.Slice, index bucket.Index,
	assumed string) (bool, error) {
	var byCurrent, byOld bool
	stored = slices.Clone(stored)
	slices.SortStableFunc(stored, func(a, b fileview.Slice) int { return cmp.Compare(b.Start, a.Start) })
	for i := 0; i < len(stored) && !byCurrent && !byOld; i++ {
		err := t.EachBucketed(ctx, stored[i:i+1], func(key string, number int) {
			if current, old := index.Both(key); current != old {
				byCurrent, byOld = byCurrent || current == number, byOld || old == number
			}
		})
		if err != nil {
			return false, err
		}
	}
	switch {
	case byCurrent != byOld:
		return byOld, nil
	case assumed != "":
		return assumed == "0.x", nil
	}
	return false, fault.Refused.New("bucket_hash_unknown", "Hudi 0.x and 1.x put it in different buckets, for a "+
		"comma or colon in its values. Both write table version 6, and the stored keys do not tell which writes "+
		"this table: say which with --bucket-hash 0.x or 1.x; if neither does, either will do")
}

// EachBucketed lends visit each record key of some slices, with the bucket that it lies in.
func (t Table) EachBucketed(ctx context.Context, stored []fileview.Slice, visit func(key string, bucket int)) error {
	scanner, err := t.scanner(ctx, scan.Options{Columns: []string{schema.RecordKeyColumn}})
	if err != nil {
		return err
	}
	for batch, err := range scanner.Batches(ctx, stored, 0) {
		if err != nil {
			return err
		}
		number, _ := bucket.InFileID(stored[batch.Slice].FileID)
		for row := range int(batch.Record.NumRows()) {
			visit(keyAt(batch.Record, row), number)
		}
	}
	return nil
}

func (t Table) inferBuckets(ctx context.Context, stored []fileview.Slice, count int) (bucket.Index, error) {
	if kinds, err := t.Store.Keys(ctx, ".hoodie/.bucket_index/"); err != nil || len(kinds) > 0 {
		return bucket.Index{}, cmp.Or(err, config.Unsupported("a consistent-hashing or partition-level bucket index"))
	}
	fields := t.Config.List("hoodie.bucket.index.hash.field")
	if fields == nil {
		fields = t.Config.KeyFields
	}
	samples, err := t.sampleKeys(ctx, stored)
	if err != nil {
		return bucket.Index{}, err
	}
	fits := bucket.Fitting(samples, fields, count)
	switch {
	case len(fits) == 1:
		return fits[0], nil
	case count == 0:
		return bucket.Index{}, fault.Refused.New("bucket_count_unknown", "the table has a bucket index, and its keys "+
			"do not tell how many buckets: give --buckets with its writers' hoodie.bucket.index.num.buckets")
	case len(fits) == 0:
		return bucket.Index{}, fault.Refused.New("bucket_mismatch",
			"the table's keys do not lie where %d buckets would put them: correct --buckets, or leave it out", count)
	}
	return bucket.Index{}, config.Unsupported("a bucket index on a part of its key that cannot be told")
}

// sampleKeys reads some keys of the smallest groups. Each key rules out about half of the wrong counts that remain.
func (t Table) sampleKeys(ctx context.Context, stored []fileview.Slice) (samples []bucket.Sample, _ error) {
	const enough, perGroup = 256, 64
	if len(stored) == 0 {
		return nil, nil
	}
	if !t.Config.MetaFields {
		return nil, config.Unsupported("a bucket index without meta fields")
	}
	scanner, err := t.scanner(ctx, scan.Options{Columns: []string{schema.RecordKeyColumn}})
	if err != nil {
		return nil, err
	}
	stored = slices.Clone(stored)
	slices.SortFunc(stored, func(a, b fileview.Slice) int { return cmp.Compare(a.Size(), b.Size()) })
	for i := 0; i < len(stored) && len(samples) < enough; i++ {
		number, _ := bucket.InFileID(stored[i].FileID)
		for batch, err := range scanner.Batches(ctx, stored[i:i+1], 0) {
			if err != nil {
				return nil, err
			}
			for row := range min(perGroup, int(batch.Record.NumRows())) {
				samples = append(samples, bucket.Sample{Key: keyAt(batch.Record, row), Bucket: number})
			}
			break
		}
	}
	return samples, nil
}

// keyAt returns a row's record key, which is in the first column.
func keyAt(record arrow.RecordBatch, row int) string {
	return record.Column(0).(*array.String).Value(row)
}
