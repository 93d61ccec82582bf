package history_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/timeline"
)

func avroOf(columns string) string {
	var fields []string
	for name := range strings.FieldsSeq(columns) {
		fields = append(fields, fmt.Sprintf(`{"name":%q,"type":["null","long"],"default":null}`, name))
	}
	return `{"type":"record","name":"r","fields":[` + strings.Join(fields, ",") + `]}`
}

// theirs returns another engine's commit with those columns.
func theirs(columns string) *timeline.Commit {
	return &timeline.Commit{Extra: map[string]string{timeline.SchemaKey: avroOf(columns)}}
}

func ours(columns string) *timeline.Commit {
	commit := theirs(columns)
	commit.Extra[history.OriginKey] = "{}"
	return commit
}

// expectSchema checks that a reader and a writer both find those columns.
func (t *table) expectSchema(columns string, from timeline.Time) {
	t.Helper()
	h := t.load()
	if got := must.Get(h.FindSchema(t.Context(), nil)); got.Avro != avroOf(columns) || got.At != from {
		t.Errorf("a reader finds %s in %q, want %q in %q", got.Avro, got.At, columns, from)
	}
	if got := must.Get(h.Schema(t.Context())); got != avroOf(columns) {
		t.Errorf("a writer finds %s, want %q", got, columns)
	}
}

func TestTheGreatestCommitWithASchemaGivesIt(t *testing.T) {
	onEachVersion(t, func(t *table) {
		t.begin(5)
		t.expectSchema("created", "")
		t.commit(10, 11, &timeline.Commit{})
		t.expectSchema("created", "")
		t.commit(20, 21, theirs("a b"))
		t.commit(30, 31, theirs("a"))
		t.commit(40, 41, &timeline.Commit{Extra: map[string]string{timeline.SchemaKey: `"null"`}})
		t.expectSchema("a", at(30))
		earlier := must.Get(t.load().FindSchema(t.Context(), func(i timeline.Instant) bool { return i.Time < at(30) }))
		if earlier.At != at(20) {
			t.Errorf("the schema before 30 is that of %q", earlier.At)
		}
	})
}

func TestOnlyOurLateCommitThatAddsAColumnGivesTheSchema(t *testing.T) {
	onEachVersion(t, func(t *table) {
		t.commit(40, 41, ours("a b"))
		t.commit(30, 50, theirs("a b c"))
		t.expectSchema("a b", at(40))
		t.commit(20, 60, ours("a"))
		t.expectSchema("a b", at(40))
		t.commit(10, 70, ours("a b d"))
		t.expectSchema("a b d", at(10))
	})
}

// A writer that took the schema of the properties here would drop the column b.
func TestTheSchemaIsFoundInTheArchive(t *testing.T) {
	onEachVersion(t, func(t *table) {
		t.commit(10, 11, theirs("created b"))
		t.commit(20, 21, &timeline.Commit{})
		t.archive(1)
		t.expectSchema("created b", at(10))
	})
}
