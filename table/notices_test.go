package table_test

import (
	"bytes"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/table"
)

func TestAProgramGetsNoSecretInAnErrorOrANotice(t *testing.T) {
	var log bytes.Buffer
	dir, opts := t.TempDir(), table.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}
	write := func(rejects string) error {
		in := table.Input{Stdin: strings.NewReader("n\n1\nftp://me:SEKRET@host/\n"), Rejects: rejects}
		_, err := table.Write(t.Context(), filepath.Join(dir, "t"), in,
			table.WriteOptions{Create: true, Spec: table.Spec{Schema: "n:long"}}, opts)
		return err
	}
	refused := write("")
	if err := write(filepath.Join(dir, "bad.jsonl")); err != nil || refused == nil {
		t.Fatalf("with rejects: %v; without: %v", err, refused)
	}
	for _, said := range []string{refused.Error(), log.String()} {
		if strings.Contains(said, "SEKRET") || !strings.Contains(said, "ftp://...@host") {
			t.Errorf("it says %s", said)
		}
	}
}
