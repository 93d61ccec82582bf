package scan_test

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/hudictl/hudictl/internal/format/basefile"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/scan"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

func TestAKeyIsSoughtOnlyInItsOwnRowGroup(t *testing.T) {
	b := newBuilder(t, 8, config.EventTime, nil)
	var rows []row
	for i := range 20_000 {
		rows = append(rows, row{"id": fmt.Sprintf("%08x", uint32(i)*2654435761), "ts": int64(i)})
	}
	var out bytes.Buffer
	b.base = b.nextInstant()
	name := filename.Base("group", "0-0-0", b.base)
	w := basefile.NewFormat(b.config, b.columns, basefile.Options{GroupSize: 32 << 10}).NewWriter(&out, "", name)
	must.Do(t, w.Write(b.record(b.columns, rows)))
	must.Do(t, w.Close())
	b.commit(b.base, b.file(name, out.Bytes()))

	var reads atomic.Int64
	counted := openTableWith(t, b.location,
		store.Options{Intercept: func(_ context.Context, r store.Request, do func() error) error {
			if r.Op == store.OpRead {
				reads.Add(1)
			}
			return do()
		}})
	all, err := counted.read(t, fileview.Options{}, scan.Options{})
	must.Do(t, err)
	for i, whole := 0, reads.Load(); i < len(rows); i += 397 {
		reads.Store(0)
		found, err := counted.read(t, fileview.Options{},
			scan.Options{RecordKeys: []string{fmt.Sprint(rows[i]["id"]), "absent"}})
		must.Do(t, err)
		sameRows(t, "by key", texts(found), texts(all[i:i+1]))
		if reads.Load() > whole/4 {
			t.Fatalf("one key takes %d reads, and the whole file %d", reads.Load(), whole)
		}
	}
}
