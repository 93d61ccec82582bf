package store_test

import (
	"errors"
	"testing"

	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

func TestACopyOutlivesItsOriginalAndIsFoundInItsPlace(t *testing.T) {
	for _, location := range []string{t.TempDir(), "mem://copies"} {
		ctx, original := t.Context(), store.Object{Key: "p/file", Size: 4}
		st := must.Get(store.Open(ctx, location, store.Options{}))
		must.Do(t, st.Put(ctx, original.Key, []byte("rows")))
		must.Do(t, st.Put(ctx, "kept/p/file", []byte("left")))
		for range 2 {
			must.Do(t, st.Copy(ctx, original, "kept/p/file"))
			must.Do(t, st.Copy(ctx, original, "again/p/file"))
		}
		must.Do(t, st.Delete(ctx, original.Key))
		for _, prefix := range []string{"kept/", "again/"} {
			if got, err := st.OrUnder(prefix).Get(ctx, original.Key); string(got) != "rows" {
				t.Errorf("%s has %q under %s, and the error %v", location, got, prefix, err)
			}
		}
		_, err := st.Get(ctx, original.Key)
		for _, err := range []error{err, st.Copy(ctx, original, "late/p/file")} {
			if !errors.Is(err, store.ErrNotFound) {
				t.Errorf("in %s the original is gone, and the error is %v", location, err)
			}
		}
	}
}
