package history_test

import (
	"testing"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/timeline"
)

func TestSparksArchives(t *testing.T) {
	for _, name := range []string{"spark-archived-cow-v6", "spark-archived-cow-v9"} {
		t.Run(name, func(t *testing.T) {
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			st, err := store.Open(t.Context(), testenv.UnpackTable(t, name), store.Options{})
			check(err)
			defer st.Close()
			cfg, err := config.Load(t.Context(), st)
			check(err)
			h, err := history.Load(t.Context(), st, cfg)
			check(err)
			archived, err := h.Archived(t.Context())
			check(err)
			if len(archived.Writes()) < 2 {
				t.Fatalf("got %v", archived)
			}
			for _, write := range archived.Writes() {
				commit, err := h.Commit(t.Context(), write)
				check(err)
				if write.Completed <= write.Time || write.Time >= h.Active.Writes()[0].Time {
					t.Errorf("got the instant %+v", write)
				}
				if files := commit.Files(); len(files) == 0 || files[0].FileSize == 0 || commit.Extra[timeline.SchemaKey] == "" {
					t.Errorf("commit %s: got %+v", write.Time, commit)
				}
			}
		})
	}
}
