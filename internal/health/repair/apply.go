package repair

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/health/doctor"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/store"
)

const markerRoot = ".hoodie/.temp/"

func (r *run) apply(ctx context.Context, tx *txn.Tx, fix *doctor.Fix) error {
	st := r.client.Store
	for _, stage := range fix.Stages {
		var doomed []string
		for _, change := range stage {
			if err := tx.CheckLease(); err != nil {
				return err
			}
			if change.Content == nil {
				doomed = append(doomed, change.Key)
			} else if err := st.Put(ctx, change.Key, change.Content); err != nil {
				return fmt.Errorf("write %s: %w", change.Key, err)
			}
		}
		if len(doomed) == 0 {
			continue
		}
		if !strings.HasPrefix(doomed[0], ".hoodie/") {
			if err := tx.ForgetFiles(ctx, doomed); err != nil {
				return err
			}
		}
		if err := st.Delete(ctx, doomed...); err != nil {
			return fmt.Errorf("remove %s: %w", doomed[0], err)
		}
		if inside, isMarker := strings.CutPrefix(doomed[0], markerRoot); isMarker {
			instant, _, _ := strings.Cut(inside, "/")
			if err := st.RemoveEmptyDirs(ctx, markerRoot+instant+"/"); err != nil {
				return err
			}
		}
	}
	return nil
}

// unlock removes another engine's lock, unless it has been taken anew since it was judged.
func (r *run) unlock(ctx context.Context, p *doctor.Problem) error {
	st, old := r.client.Store, p.Fix.Stages[0][0].Old
	current, err := st.Stat(ctx, old.Key)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil
	case err != nil:
		return err
	case !current.ModTime.Equal(old.ModTime):
		return fault.Busy.New("lease_changed",
			"%s has just been taken anew, so its engine is running; look again with `hudictl doctor`", old.Key)
	}
	if err := st.Delete(ctx, old.Key); err != nil {
		return err
	}
	r.record(p)
	return nil
}
