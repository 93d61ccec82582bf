// Package cluster replaces file groups by fewer and larger ones, whose rows it can also sort.
package cluster

import (
	"cmp"
	"slices"

	"github.com/hudictl/hudictl/internal/format/basefile"
	"github.com/hudictl/hudictl/internal/format/bloom"
	"github.com/hudictl/hudictl/internal/hudi/bucket"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/upkeep/rewrite"
)

// Options configure a clustering.
type Options struct {
	rewrite.Options
	// SortBy has whole partitions rewritten in the order of these columns. Without it only small groups are merged.
	SortBy []string
	// MaxFileSize is basefile.DefaultMaxFileSize if zero.
	MaxFileSize int64
}

func (o Options) maxFileSize() int64 { return cmp.Or(o.MaxFileSize, basefile.DefaultMaxFileSize) }

// Groups below firstTier are the first tier, and each further tier's are up to tierFiles times as large. A tier is due
// when it has tierFiles groups. So a partition has few small groups, and a row is rewritten about once a tier.
const (
	firstTier = 256 << 10
	tierFiles = 8
)

// Plan returns the free groups that are to be merged or sorted. It has none for a table with a bucket index.
func Plan(t rewrite.Table, opts Options) (units []rewrite.Unit) {
	if bucketed(t) {
		return nil
	}
	full := opts.maxFileSize()
	if t.RowBytes > 0 {
		full = min(full, t.RowBytes*bloom.MaxKeys)
	}
	for _, partition := range t.Free() {
		// Rows that were written together stay together.
		slices.SortStableFunc(partition, func(a, b fileview.Slice) int { return cmp.Compare(a.Start, b.Start) })
		if len(opts.SortBy) > 0 {
			units = append(units, rewrite.Unit{Slices: partition})
			continue
		}
		small := slices.DeleteFunc(partition, func(slice fileview.Slice) bool { return slice.Size() >= full/2 })
		if !opts.Due {
			units = append(units, pack(small, full)...)
			continue
		}
		for _, tier := range tiers(small) {
			if len(tier) >= tierFiles {
				units = append(units, pack(tier, full)...)
			}
		}
	}
	return units
}

func tiers(small []fileview.Slice) (tiers [][]fileview.Slice) {
	for _, slice := range small {
		tier := 0
		for size := slice.Size(); size >= firstTier; size /= tierFiles {
			tier++
		}
		for len(tiers) <= tier {
			tiers = append(tiers, nil)
		}
		tiers[tier] = append(tiers[tier], slice)
	}
	return tiers
}

// pack cuts slices into units that each make one file. A slice that is left alone is not worth a rewrite.
func pack(small []fileview.Slice, full int64) (units []rewrite.Unit) {
	for len(small) > 1 {
		n, size := 1, small[0].Size()
		for ; n < len(small) && size+small[n].Size() <= full; n++ {
			size += small[n].Size()
		}
		units, small = append(units, rewrite.Unit{Slices: small[:n]}), small[n:]
	}
	return units
}

// bucketed reports whether the table's writers find a key's group by its hash, which a new group would break.
func bucketed(t rewrite.Table) bool {
	if _, declared := t.Config.Buckets(); declared {
		return true
	}
	return len(t.Slices) > 0 && !slices.ContainsFunc(t.Slices, func(slice fileview.Slice) bool {
		_, inBucket := bucket.InFileID(slice.FileID)
		return !inBucket
	})
}
