// Package testenv tells tests where they run and what they may use.
package testenv

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

// Full reports whether matrices run whole rather than as a fixed sample.
func Full() bool { return os.Getenv("HUDICTL_TEST_FULL") != "" }

// Seed returns $HUDICTL_TEST_SEED. Without that it is 1, or random when matrices run whole. A test that fails shows it.
func Seed(t testing.TB) uint64 {
	seed, err := strconv.ParseUint(os.Getenv("HUDICTL_TEST_SEED"), 10, 64)
	if err != nil && Full() {
		seed = rand.Uint64()
	} else if err != nil {
		seed = 1
	}
	t.Logf("HUDICTL_TEST_SEED=%d", seed)
	return seed
}

// Duration returns how long a campaign runs: $HUDICTL_TEST_TIME, or else the time of the sample or of the whole.
func Duration(t testing.TB, sample, full time.Duration) time.Duration {
	t.Helper()
	if text := os.Getenv("HUDICTL_TEST_TIME"); text != "" {
		given, err := time.ParseDuration(text)
		if err != nil {
			t.Fatalf("HUDICTL_TEST_TIME: %v", err)
		}
		return given
	}
	if Full() {
		return full
	}
	return sample
}

var startDir, _ = os.Getwd()

// Root returns the directory that holds go.mod.
func Root(t testing.TB) string {
	t.Helper()
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("no go.mod above %s", startDir)
	return ""
}

// Shared returns a path in the folder of public test data beside the project, and skips the test where it is absent.
func Shared(t testing.TB, elem ...string) string {
	t.Helper()
	path := filepath.Join(filepath.Dir(Root(t)), "shared", filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		t.Skipf("skipped: needs the test data in ../shared/%s", filepath.Join(elem...))
	}
	return path
}

// UnpackTable returns a private copy of one of the shared acceptance tables.
func UnpackTable(t testing.TB, name string) string {
	t.Helper()
	archive, dir := Shared(t, "tables", name, "table.tar.gz"), t.TempDir()
	if err := Unpack(archive, dir); err != nil {
		t.Fatalf("unpack %s: %v", name, err)
	}
	return filepath.Join(dir, "table")
}

// Unpack extracts a .tar.gz. It keeps modification times, which are the completion times of a version 6 table.
func Unpack(archive, dir string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	entries := tar.NewReader(unzipped)
	for {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = extract(entry, entries, filepath.Join(dir, entry.Name))
		}
		if err != nil {
			return err
		}
	}
}

func extract(entry *tar.Header, content io.Reader, path string) error {
	if entry.Typeflag == tar.TypeDir {
		return os.MkdirAll(path, 0o777)
	}
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return errors.Join(
		os.MkdirAll(filepath.Dir(path), 0o777),
		os.WriteFile(path, data, 0o666),
		os.Chtimes(path, entry.ModTime, entry.ModTime),
	)
}

// Glob returns the paths that match, and fails if there are none: a loop over them would check nothing.
func Glob(t testing.TB, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s (%v)", pattern, err)
	}
	return paths
}
