package duplicates

import (
	"cmp"
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/format/keygen"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
)

// Spellings is how the rows' keys and paths compare with those that their values give.
type Spellings struct {
	// Chosen is the spelling that the table's writers are likeliest to go on with.
	Chosen keygen.Spelling
	// Fits counts the rows that have it, Misfits the others, and Misplaced those of them whose path differs.
	Fits, Misfits, Misplaced int64
	// Misfit describes one, and Advice is keygen.Generator.ZoneAdvice.
	Misfit, Advice string
	// BothForms says that a key of one field is stored as field:value, and as the value alone.
	BothForms bool
	// unmovable says that the misplaced rows may be in the right partitions, by a zone that we do not know.
	unmovable bool
}

// Mixed reports whether some rows have the chosen spelling, and the others can be given it.
func (s Spellings) Mixed() bool { return s.Fits > 0 && s.Misfits > 0 && !s.unmovable }

func (f *finder) compareSpellings(ctx context.Context, all []fileview.Slice) error {
	if f.generator == nil {
		return nil
	}
	census := f.generator.NewCensus()
	for rows, err := range f.Read(ctx, all) {
		if err == nil {
			err = census.Add(rows.Record, all[rows.Slice].Partition)
		}
		if err != nil {
			return err
		}
	}
	hasForm := func(named bool) bool {
		stored := func(t keygen.Tally) bool { return t.Named == named && t.Newest != "" }
		return slices.ContainsFunc(census.Tallies, stored)
	}
	found := &f.found.Spellings
	found.BothForms = hasForm(true) && hasForm(false)
	chosen := f.choose(census)
	found.Chosen, found.Fits, found.Misfits = chosen.Spelling, chosen.Fits, census.Rows-chosen.Fits
	found.Misfit, found.Advice = chosen.Misfit, f.generator.ZoneAdvice()
	if found.Misfits == 0 {
		return nil
	}
	if found.Fits == 0 {
		found.Misfit = census.Misfit()
		// Unless a zone explains it, the writers may have gone by other columns than the table records.
		if found.Advice == "" && f.Config.MetaFields {
			f.keyFields = nil
			return nil
		}
	}
	return f.findMisfits(ctx, all)
}

// choose prefers the form of key that Hudi's releases agree on, then the zone that the user has set if rows show it,
// and then what was written last.
func (f *finder) choose(census *keygen.Census) keygen.Tally {
	if leader, _ := census.Leader(); leader.Fits == census.Rows || f.generator.FormatsPaths() && !f.found.BothForms {
		return leader
	}
	// Below version 9 the release of Hudi decides the form of a complex key.
	agreed := f.found.BothForms && (f.Config.KeyGenerator != "COMPLEX" || f.Config.Version.NamesSingleKeyField())
	merit := func(t keygen.Tally) (merit int) {
		if agreed && t.Named == f.generator.Named {
			merit += 2
		}
		if t.Local && t.Newest != "" {
			merit++
		}
		return merit
	}
	return slices.MaxFunc(census.Tallies, func(a, b keygen.Tally) int {
		return cmp.Or(cmp.Compare(merit(a), merit(b)), cmp.Compare(a.Newest, b.Newest), cmp.Compare(a.Fits, b.Fits))
	})
}

func (f *finder) findMisfits(ctx context.Context, all []fileview.Slice) error {
	for rows, err := range f.Read(ctx, all) {
		if err != nil {
			return err
		}
		derived, err := rows.Derive(f.found.Chosen, all[rows.Slice].Partition)
		if err != nil {
			return err
		}
		for row := range rows.Len() {
			if !derived.Fits(row) {
				f.found.BySlice[rows.Slice].Misspelled = true
			}
			if !derived.PathFits(row) {
				f.found.Misplaced, f.found.unmovable = f.found.Misplaced+1, f.generator.FormatsPaths()
			}
		}
	}
	return nil
}
