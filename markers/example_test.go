package markers_test

import (
	"context"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/markers"
)

// objects is a Store for one goroutine.
type objects map[string][]byte

func (o objects) Get(_ context.Context, key string) ([]byte, error) {
	if data, found := o[key]; found {
		return data, nil
	}
	return nil, fs.ErrNotExist
}

func (o objects) Put(_ context.Context, key string, data []byte) error {
	o[key] = data
	return nil
}

func (o objects) Keys(_ context.Context, prefix string) ([]string, error) {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o)),
		func(key string) bool { return !strings.HasPrefix(key, prefix) }), nil
}

func Example() {
	const instant = "20260301120000000"
	ctx, stored := context.Background(), objects{}
	open := func(context.Context) error { return nil }
	file := markers.Marker{Path: "city=lima/f1-0_0-0-0_" + instant + ".parquet", Kind: markers.Create}
	if err := markers.Batched(stored, instant, open, markers.BatchOptions{}).Mark(ctx, file); err != nil {
		log.Fatal(err)
	}
	// Only now may the file be begun. Whoever ends the instant finds it:
	set, err := markers.Read(ctx, stored, instant)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(set.Markers[0].Path, "in", set.Keys[1])
	// Output: city=lima/f1-0_0-0-0_20260301120000000.parquet in .hoodie/.temp/20260301120000000/MARKERS0
}
