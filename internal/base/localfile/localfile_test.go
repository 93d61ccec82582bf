//go:build unix

package localfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestWriteKeepsLinkAndPermissions(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	if err := errors.Join(os.WriteFile(target, []byte("old"), 0o600), os.Symlink(target, link),
		Write(link, []byte("new"))); err != nil {
		t.Fatal(err)
	}
	content, _ := os.ReadFile(target)
	if info, _ := os.Stat(target); string(content) != "new" || info.Mode().Perm() != 0o600 {
		t.Fatalf("%q with mode %v", content, info.Mode())
	}
}

func TestCheckRemovesOnlyWhatWasAbandoned(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	live, errLive := Create(path)
	dead, errDead := Create(path)
	if err := errors.Join(errLive, errDead); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(dead.Close(), Check(path), live.Commit()); err != nil {
		t.Fatal(err)
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Fatalf("left %v", entries)
	}
}
