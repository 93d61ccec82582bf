package writer_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/protocol/lease"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/metatabletest"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/protocoltest"
	"github.com/hudictl/hudictl/table"
)

func TestACommitOfManyFilesReadsTheirFootersWithoutTheLease(t *testing.T) {
	const files = 33
	var rows strings.Builder
	for i := range files {
		fmt.Fprintf(&rows, `{"id":%d,"city":"c%d"}`+"\n", i, i)
	}
	for name, stage := range map[string]bool{"plain": false, "of a pipeline": true} {
		t.Run(name, func(t *testing.T) {
			ctx, st := t.Context(), protocoltest.New(t, config.Spec{}).Store
			must.Do(t, metatabletest.Build(ctx, st))
			var mu sync.Mutex
			read := map[string]bool{}
			watch := func(ctx context.Context, r table.Request, do func() error) error {
				if (r.Op == store.OpGet || r.Op == store.OpRead) && strings.HasSuffix(r.Key, ".parquet") {
					mu.Lock()
					defer mu.Unlock()
					read[r.Key] = true
					var lock struct{ Expired bool }
					if err := json.Unmarshal(must.Get(st.Get(ctx, lease.Key)), &lock); err != nil || !lock.Expired {
						t.Errorf("%s was read under the lease (%v)", r.Key, err)
					}
				}
				return do()
			}
			tbl := must.Get(table.Open(ctx, st.Location(), table.Options{Intercept: watch}))
			defer tbl.Close()

			input := table.Input{Stdin: strings.NewReader(rows.String())}
			must.Get(tbl.Write(ctx, input, table.WriteOptions{Op: "insert", Stage: stage}))
			if stage {
				must.Get(tbl.Checkpoint(ctx, table.CheckpointOptions{}))
				must.Get(tbl.Commit(ctx, table.CommitOptions{}))
			}
			if len(read) != files {
				t.Errorf("%d footers were read, want %d", len(read), files)
			}
		})
	}
}
