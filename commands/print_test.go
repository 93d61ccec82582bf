package commands

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hudictl/hudictl/commands/internal/tty"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

func TestUnitsAreSpelledForPeople(t *testing.T) {
	for _, c := range [][2]string{
		{phrase.Count(1234567), "1,234,567"}, {phrase.Count(-123), "-123"}, {phrase.Plural(1, "row"), "1 row"},
		{phrase.Bytes(999), "999 B"}, {phrase.Bytes(1000), "1.0 KiB"}, {phrase.Bytes(120 << 20), "120 MiB"},
		{formatAge(time.Now().Add(-5 * time.Hour)), "5h ago"}, {formatAge(time.Now().Add(73 * time.Hour)), "in 3d"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func TestJoinedJSONKeepsTheFieldsInOrder(t *testing.T) {
	file := must.Get(os.Create(filepath.Join(t.TempDir(), "stdout")))
	defer file.Close()
	s := &session{stdout: tty.NewResultWriter(t.Context(), file), dryRun: true}
	must.Do(t, s.printJoinedJSON(map[string]string{"path": "<a>}\n{"}, s.dryRunField()))
	want := "{\n  \"path\": \"<a>}\\n{\",\n  \"dry_run\": true\n}\n"
	if got := string(must.Get(os.ReadFile(file.Name()))); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
