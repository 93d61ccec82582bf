package scan

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/fileview"
	"github.com/hudictl/hudictl/internal/merge"
	"github.com/hudictl/hudictl/internal/pqread"
	"github.com/hudictl/hudictl/internal/store"
)

// FileFooter is what a base file says of its record keys without being read.
type FileFooter struct {
	Rows int64
	// MinKey and MaxKey are empty if the file does not say.
	MinKey, MaxKey string
}

// Footer reads a base file's footer.
func Footer(ctx context.Context, st *store.Store, file fileview.File) (FileFooter, error) {
	base, err := openBase(ctx, st, file)
	if err != nil {
		return FileFooter{}, err
	}
	return footerOf(base, file.Path)
}

func footerOf(base *pqread.File, name string) (FileFooter, error) {
	footer := FileFooter{Rows: base.Rows()}
	footer.MinKey, _ = base.Value("hoodie_min_record_key")
	footer.MaxKey, _ = base.Value("hoodie_max_record_key")
	return footer, nil
}

// MayContain reports false only for a key that the file certainly lacks.
func (f FileFooter) MayContain(key string) bool {
	return f.Rows > 0
}

// keySet is the record keys that are wanted. A nil one wants all.
type keySet struct {
	sorted []string
	has    map[string]bool
}

func newKeySet(keys []string) *keySet {
	if keys == nil {
		return nil
	}
	set := &keySet{sorted: slices.Sorted(slices.Values(keys)), has: make(map[string]bool, len(keys))}
	for _, key := range keys {
		set.has[key] = true
	}
	return set
}

func (k *keySet) mayBeIn(footer FileFooter) bool {
	return slices.ContainsFunc(k.sorted, footer.MayContain)
}

// mayBeWithin takes the bounds of a row group's keys, or nil.
func (k *keySet) mayBeWithin(bounds arrow.Array) bool {
	text, ok := bounds.(*array.String)
	if !ok {
		return true
	}
	i, _ := slices.BinarySearch(k.sorted, text.Value(0))
	return i < len(k.sorted) && k.sorted[i] <= text.Value(1)
}

func (k *keySet) anyOf(keys *array.String) bool {
	for row := range keys.Len() {
		if k.has[keys.Value(row)] {
			return true
		}
	}
	return false
}

func (k *keySet) selector() merge.Select {
	if k == nil {
		return nil
	}
	return func(key string) bool { return k.has[key] }
}
