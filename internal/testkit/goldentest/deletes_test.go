package goldentest_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hudictl/hudictl/internal/store/mem"
	"github.com/hudictl/hudictl/internal/testkit/goldentest"
	"github.com/hudictl/hudictl/table"
)

// The table u remembers two deletes, one archived and one staged, and has its instants in Tokyo's time.
func TestDeletesAndTheZoneAreStillRemembered(t *testing.T) {
	files := map[string][]byte{}
	for name, data := range goldentest.Files(t, "format3") {
		if key, found := strings.CutPrefix(name, "u/"); found {
			files["t/"+key] = data
		}
	}
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2027, 1, 10, 0, 0, 0, 0, time.UTC)))
		defer mem.Drop("golden")
		resumer{t: t, dir: dir}.install(files)
		var late strings.Builder
		for id := 1; id <= 4; id++ {
			fmt.Fprintf(&late, `{"id":%d,"ts":8,"_hoodie_is_deleted":false}`+"\n", id)
		}
		u, err := table.Open(t.Context(), location, options)
		if err != nil {
			t.Fatal(err)
		}
		defer u.Close()
		done, err := u.Write(t.Context(), table.Input{Stdin: strings.NewReader(late.String())},
			table.WriteOptions{Stage: true})
		if err != nil || done.Stale != 2 {
			t.Fatalf("want 2 stale rows, got %+v, %v", done, err)
		}
		done, err = u.Write(t.Context(), table.Input{Stdin: strings.NewReader(late.String())},
			table.WriteOptions{Op: "insert"})
		if err != nil || !strings.HasPrefix(string(done.Instants[0]), "2027011009") {
			t.Errorf("want an instant at nine in the morning, got %+v, %v", done, err)
		}
	})
}
