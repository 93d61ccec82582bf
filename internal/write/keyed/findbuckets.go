package keyed

import (
	"cmp"
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/bucket"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/scan"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// FindBuckets returns a table's bucket index, or nil if it has none. A count other than 0 is what the user says.
// For a table without one, it reads no more than the latest commit that has files.
func FindBuckets(ctx context.Context, st *store.Store, table Base, count int) (*bucket.Index, error) {
	cfg := table.Config
	latest, err := table.latestFiles(ctx)
	if err != nil {
		return nil, err
	}
	recorded, declared := cfg.Buckets()
	if count != 0 && recorded != 0 && count != recorded {
		return nil, fault.Refused.New("bucket_mismatch", "the table has %d buckets, not %d: leave --buckets out", recorded, count)
	}
	inBucket := func(file timeline.WriteStat) bool { _, ok := bucket.InFileID(file.FileID); return ok }
	if count == 0 && !declared && !slices.ContainsFunc(latest, inBucket) {
		return nil, nil
	}
	var stored []fileview.Slice
	if table.History != nil {
		view, err := table.View(ctx, st, nil)
		if err != nil {
			return nil, err
		}
		stored = view.Slices()
	}
	if i := slices.IndexFunc(stored, func(s fileview.Slice) bool { _, ok := bucket.InFileID(s.FileID); return !ok }); i >= 0 || len(cfg.KeyFields) == 0 {
		return nil, notBucketed(count != 0 || declared, stored, i)
	}
	index, err := inferBuckets(ctx, st, table, stored, cmp.Or(count, recorded))
	if err != nil {
		return nil, err
	}
	index.FixedIDs = slices.ContainsFunc(stored, func(s fileview.Slice) bool { return bucket.IsFixed(s.FileID) })
	if cfg.Version.UsedByHudi0() {
		index.Old = parallel.OnceValues(func() (bool, error) { return hashesAsOld(ctx, st, table, stored, index) })
	}
	return &index, nil
}

const codeHashUnknown = "bucket_hash_unknown"

// AssumeHash gives an index, which may be nil, the hash to go by where the stored keys do not tell.
func AssumeHash(index *bucket.Index, old bool) {
	if index == nil || index.Old == nil {
		return
	}
	told := index.Old
	index.Old = func() (bool, error) {
		isOld, err := told()
		if err != nil && fault.CodeOf(err) == codeHashUnknown {
			return old, nil
		}
		return isOld, err
	}
}

// hashesAsOld tells how the writers of a version 6 table hash, by the latest group that has keys on which releases differ.
func hashesAsOld(ctx context.Context, st *store.Store, table Base, stored []fileview.Slice, index bucket.Index) (bool, error) {
	var byCurrent, byOld bool
	stored = slices.SortedStableFunc(slices.Values(stored), func(a, b fileview.Slice) int { return cmp.Compare(b.Start, a.Start) })
	for i := 0; i < len(stored) && !byCurrent && !byOld; i++ {
		err := EachBucketed(ctx, st, table, stored[i:i+1], func(key string, number int) {
			if current, old := index.Both(key); current != old {
				byCurrent, byOld = byCurrent || current == number, byOld || old == number
			}
		})
		if err != nil {
			return false, err
		}
	}
	if byCurrent == byOld {
		return false, fault.Refused.New(codeHashUnknown,
			"Hudi 0.x and 1.x put it in different buckets, for a comma or colon in its values. Both write table version 6, and the stored "+
				"keys do not tell which writes this table: say which with --bucket-hash 0.x or 1.x; if neither does, either will do")
	}
	return byOld, nil
}

// EachBucketed lends visit each record key of some slices, with the bucket that it lies in.
func EachBucketed(ctx context.Context, st *store.Store, table Base, stored []fileview.Slice, visit func(key string, bucket int)) error {
	scanner, err := scan.New(ctx, st, table.Config, table.History, table.Columns, scan.Options{Columns: []string{schema.RecordKeyColumn}})
	if err != nil {
		return err
	}
	for batch, err := range scanner.Batches(ctx, stored, 0) {
		if err != nil {
			return err
		}
		number, _ := bucket.InFileID(stored[batch.Slice].FileID)
		for row := range int(batch.Record.NumRows()) {
			visit(keysOf(batch.Record).Value(row), number)
		}
	}
	return nil
}

// notBucketed returns no error if all that spoke of buckets was an id that may have been random.
func notBucketed(claimed bool, stored []fileview.Slice, stray int) error {
	switch {
	case !claimed:
		return nil
	case stray < 0:
		return fault.Refused.New("no_key", "the table has no key, so its rows cannot be hashed into buckets")
	}
	return fault.Refused.New("bucket_mismatch", "the table has no bucket index: file group %s of partition %q is in no bucket",
		stored[stray].FileID, stored[stray].Partition)
}

func inferBuckets(ctx context.Context, st *store.Store, table Base, stored []fileview.Slice, count int) (bucket.Index, error) {
	if kinds, err := st.Keys(ctx, ".hoodie/.bucket_index/"); err != nil || len(kinds) > 0 {
		return bucket.Index{}, cmp.Or(err, config.Unsupported("a consistent-hashing or partition-level bucket index"))
	}
	fields := table.Config.List("hoodie.bucket.index.hash.field")
	if fields == nil {
		fields = table.Config.KeyFields
	}
	samples, err := sampleKeys(ctx, st, table, stored)
	if err != nil {
		return bucket.Index{}, err
	}
	fits := bucket.Fitting(samples, fields, count)
	switch {
	case len(fits) == 1:
		return fits[0], nil
	case count == 0:
		return bucket.Index{}, fault.Refused.New("bucket_count_unknown",
			"the table has a bucket index, and its keys do not tell how many buckets: give --buckets with its writers' hoodie.bucket.index.num.buckets")
	case len(fits) == 0:
		return bucket.Index{}, fault.Refused.New("bucket_mismatch",
			"the table's keys do not lie where %d buckets would put them: correct --buckets, or leave it out", count)
	}
	return bucket.Index{}, config.Unsupported("a bucket index on a part of its key that cannot be told")
}

// sampleKeys reads some keys of the smallest groups. Each key rules out about half of the wrong counts that remain.
func sampleKeys(ctx context.Context, st *store.Store, table Base, stored []fileview.Slice) (samples []bucket.Sample, _ error) {
	const enough, perGroup = 256, 64
	if len(stored) == 0 {
		return nil, nil
	}
	if !table.Config.MetaFields {
		return nil, config.Unsupported("a bucket index without meta fields")
	}
	scanner, err := scan.New(ctx, st, table.Config, table.History, table.Columns, scan.Options{Columns: []string{schema.RecordKeyColumn}})
	if err != nil {
		return nil, err
	}
	stored = slices.SortedFunc(slices.Values(stored), func(a, b fileview.Slice) int { return cmp.Compare(a.Size(), b.Size()) })
	for i := 0; i < len(stored) && len(samples) < enough; i++ {
		number, _ := bucket.InFileID(stored[i].FileID)
		for batch, err := range scanner.Batches(ctx, stored[i:i+1], 0) {
			if err != nil {
				return nil, err
			}
			for row := range min(perGroup, int(batch.Record.NumRows())) {
				samples = append(samples, bucket.Sample{Key: keysOf(batch.Record).Value(row), Bucket: number})
			}
			break
		}
	}
	return samples, nil
}
