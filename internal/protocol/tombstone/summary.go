package tombstone

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/versioned"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

const summaryKey = Root + "archived.json"

// summary spares writers the archive. It only repeats what archived commits say, which never changes, so an old one
// that is stored late does no harm.
type summary struct {
	Format int `json:"format"`
	// Files holds, sorted, the files of the commits up to Through that were still in a chain.
	Through timeline.Time `json:"through"`
	Files   []string      `json:"files"`
}

func readSummary(ctx context.Context, st *store.Store) (s summary, _ error) {
	data, err := st.Get(ctx, summaryKey)
	if err == nil {
		err = versioned.Decode(summaryKey, data, format, &s)
	}
	if errors.Is(err, store.ErrNotFound) || fault.IsDamaged(err) {
		return summary{}, nil // the archive tells the same
	}
	return s, err
}

// grace keeps a file for writers whose clocks are behind.
const grace = 24 * time.Hour

// PlanTidy returns the step that follows the archiving of all commits up to an instant. It summarizes their files, and
// deletes those that were superseded, have outlived their deletes, or never counted.
func (t *Table) PlanTidy(ctx context.Context, through timeline.Time) (tidy func() error, _ error) {
	files, err := list(ctx, t.store, "")
	if err != nil {
		return nil, err
	}
	byScope := map[string][]file{}
	for _, f := range files {
		if f.instant <= through {
			byScope[f.dir] = append(byScope[f.dir], f)
		}
	}
	kept := summary{Format: format, Through: through, Files: []string{}}
	var unneeded []string
	for _, dir := range slices.Sorted(maps.Keys(byScope)) {
		chain, err := t.chain(ctx, byScope[dir])
		if err != nil {
			return nil, err
		}
		for _, f := range byScope[dir] {
			if slices.Contains(chain, f) && !t.outlived(f, grace) {
				kept.Files = append(kept.Files, f.name)
			} else {
				unneeded = append(unneeded, Root+f.name)
			}
		}
	}
	slices.Sort(kept.Files)
	return func() error {
		if len(byScope) == 0 {
			return nil
		}
		data, err := json.Marshal(kept)
		if err != nil {
			return err
		}
		if err := t.store.Put(ctx, summaryKey, data); err != nil {
			return err
		}
		return t.store.Delete(ctx, unneeded...)
	}, nil
}

// catchUp tidies if this write had to read the archive, as after another engine's archiving or an interrupted one.
func (t *Table) catchUp(ctx context.Context) error {
	if t.unsummarized == "" {
		return nil
	}
	tidy, err := t.PlanTidy(ctx, t.unsummarized)
	if err != nil {
		return err
	}
	return tidy()
}
