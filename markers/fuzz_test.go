package markers_test

import (
	"context"
	"io/fs"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/fuzztest"
	"github.com/hudictl/hudictl/markers"
)

// oneObject is a store that holds a single object.
type oneObject struct {
	markers.Store
	key     string
	content []byte
}

func (o oneObject) Keys(context.Context, string) ([]string, error) { return []string{o.key}, nil }

func (o oneObject) Get(context.Context, string) ([]byte, error) { return o.content, nil }

func FuzzMarkers(f *testing.F) {
	f.Add("MARKERS0", []byte(marker(0).String()+"\n"+marker(1).String()+"\n"))
	f.Add("MARKERS1", []byte("p/.f-0_20250101000000000.log.1_0-0-0.marker.APPEND\n../x.marker.MERGE"))
	f.Add(marker(2).String(), []byte{})
	f.Fuzz(func(t *testing.T, name string, content []byte) {
		stored := oneObject{key: markers.Dir(instant) + name, content: content}
		var set markers.Set
		err := fuzztest.Read(t, stored.key, len(name)+len(content), func() (err error) {
			set, err = markers.Read(t.Context(), stored, instant)
			return err
		})
		if err == nil && len(set.Markers) == 0 && name != "MARKERS.type" {
			t.Fatal("an object passes for an empty list")
		}
		for _, m := range set.Markers {
			if !fs.ValidPath(m.Path) || strings.HasPrefix(m.Path, ".hoodie/") ||
				m.Kind != markers.Append && !strings.Contains(m.Path, instant) {
				t.Fatalf("a rollback would delete %q", m.Path)
			}
			if m.String() != name && !strings.Contains(string(content), m.String()) {
				t.Fatalf("%q was not stored", m)
			}
		}
	})
}
