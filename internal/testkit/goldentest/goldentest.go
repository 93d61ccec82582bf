// Package goldentest holds samples of everything that hudictl stores, as earlier releases wrote them.
// A sample is never made again: a release that changes a format adds one, with testdata/make.
package goldentest

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

// Samples names the archives in testdata, oldest first.
var Samples = []string{"format1", "format2", "format3"}

// Files returns a sample's files by path. The table is in t/, and from format3 on a second in u/.
func Files(t testing.TB, sample string) map[string][]byte {
	t.Helper()
	dir, files := t.TempDir(), map[string][]byte{}
	archive := filepath.Join(testenv.Root(t), "internal", "testkit", "goldentest", "testdata", sample+".tar.gz")
	err := testenv.Unpack(archive, dir)
	if err == nil {
		err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[name], err = os.ReadFile(filepath.Join(dir, name))
			}
			return err
		})
	}
	if err != nil || len(files) == 0 {
		t.Fatalf("found no files in %s: %v", archive, err)
	}
	return files
}

// Each visits the files of all samples whose path matches, of which there must be one.
func Each(t testing.TB, pattern string, visit func(name string, data []byte)) {
	t.Helper()
	matches, found := regexp.MustCompile(pattern), false
	for _, sample := range Samples {
		for name, data := range Files(t, sample) {
			if matches.MatchString(name) {
				found = true
				visit(sample+"/"+name, data)
			}
		}
	}
	if !found {
		t.Fatalf("no sample has a file that matches %s", pattern)
	}
}

// Whole checks that a T keeps every value of the matching JSON files.
func Whole[T any](t testing.TB, pattern string) {
	t.Helper()
	Each(t, pattern, func(name string, data []byte) { Keeps[T](t, name, data) })
}

// Keeps checks that a T keeps every value of one JSON document. It may add others.
func Keeps[T any](t testing.TB, name string, data []byte) {
	t.Helper()
	var stored, kept any
	var document T
	decode := func(data []byte, into any) {
		if err := json.Unmarshal(data, into); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
	}
	decode(data, &stored)
	decode(data, &document)
	again, err := json.Marshal(document)
	if err != nil {
		t.Fatal(err)
	}
	decode(again, &kept)
	if !holds(kept, stored) {
		t.Errorf("%s is not read whole:\nstored %s\n  kept %s", name, data, again)
	}
}

func holds(kept, stored any) bool {
	switch stored := stored.(type) {
	case map[string]any:
		kept, _ := kept.(map[string]any)
		for key, value := range stored {
			if !holds(kept[key], value) {
				return false
			}
		}
		return true
	case []any:
		kept, _ := kept.([]any)
		return slices.EqualFunc(kept, stored, holds)
	}
	return kept == stored
}
