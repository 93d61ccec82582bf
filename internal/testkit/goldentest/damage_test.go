package goldentest_test

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/testkit/fuzztest"
	"github.com/hudictl/hudictl/internal/testkit/goldentest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

// stored returns the newest sample, and the names of the files in it that hudictl parses.
func stored(t testing.TB) (files map[string][]byte, names []string) {
	files = goldentest.Files(t, goldentest.Samples[len(goldentest.Samples)-1])
	return files, slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool {
		return len(files[name]) == 0 || !strings.HasPrefix(name, "t/") && name != "cursor.json" ||
			path.Base(name) == ".hoodie_partition_metadata"
	})
}

func with(files map[string][]byte, name string, data []byte) map[string][]byte {
	files = maps.Clone(files)
	files[name] = data
	return files
}

func TestANewerFormatIsRefused(t *testing.T) {
	files, names := stored(t)
	version := regexp.MustCompile(`^\{"format":\d+`)
	for _, name := range names {
		// The status of a stream that has ended is not read.
		if !version.Match(files[name]) || path.Base(name) == "status.json" {
			continue
		}
		err := resume(t, with(files, name, version.ReplaceAll(files[name], []byte(`{"format":999`))))
		if fault.CodeOf(err) != "newer_format" || !strings.Contains(err.Error(), path.Base(name)) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// A file that is cut short or overwritten either does not matter or is named: no answer is wrong.
func TestDamageIsNamed(t *testing.T) {
	files, names := stored(t)
	for i, name := range names {
		damages := [][]byte{{}, files[name][:len(files[name])/2], make([]byte, len(files[name]))}
		if !testenv.Full() {
			damages = damages[i%len(damages):][:1]
		}
		for _, damaged := range damages {
			if name == "cursor.json" && len(damaged) == 0 {
				continue // which is how a reader begins
			}
			if err := resume(t, with(files, name, damaged)); err != nil && !strings.Contains(err.Error(), path.Base(name)) {
				t.Errorf("%s with %d of %d bytes: %v", name, len(damaged), len(files[name]), err)
			}
		}
	}
}

// FuzzTable puts any bytes in the place of one file. They may tell another story than the sample's, so answers may
// differ.
func FuzzTable(f *testing.F) {
	files, names := stored(f)
	// These have their own target.
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, ".parquet") })
	for i, name := range names {
		f.Add(uint8(i), files[name])
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		fuzztest.Bounded(t, len(data), func() { _ = resume(t, with(files, names[int(which)%len(names)], data)) })
	})
}
