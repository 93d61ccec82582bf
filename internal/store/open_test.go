package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/storetest/servers"
)

func TestLocations(t *testing.T) {
	servers.FakeGCS(t).Setenv(t)
	dir := t.TempDir()
	t.Chdir(dir)
	for location, want := range map[string]string{
		"t/":                            dir + "/t",
		"a%20b?c#d":                     dir + "/a%20b?c#d",
		"file:" + dir + "/t":            dir + "/t",
		"file://" + dir + "/a%20b":      dir + "/a b",
		"file://localhost" + dir:        dir,
		"file://./t":                    dir + "/t",
		"S3://b/x//y/?region=eu-west-1": "s3://b/x/y",
		"s3a://b/a%20b#1":               "s3a://b/a%20b#1",
		"s3n://b?prefix=x/":             "s3n://b/x",
		"gs://b/x?anonymous=true":       "gs://b/x",
		"azblob://c":                    "azblob://c",
		"abfss://c@testacct.dfs.core.windows.net/x":  "abfss://c@testacct.dfs.core.windows.net/x",
		"wasbs://c@testacct.blob.core.windows.net/x": "wasbs://c@testacct.blob.core.windows.net/x",
	} {
		if got := open(t, location, nil).Location(); got != want {
			t.Errorf("%s is at %s, want %s", location, got, want)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		t.Errorf("opening created %v", entries)
	}
}

func TestBadLocations(t *testing.T) {
	servers.FakeGCS(t).Setenv(t)
	file := filepath.Join(t.TempDir(), "trips.csv")
	must.Do(t, os.WriteFile(file, nil, 0o666))
	for location, want := range map[string]string{
		"":                                 "empty",
		file:                               "is a file",
		"hdfs://nn:8020/t":                 "hdfs://",
		"file://tmp/t":                     "file:///tmp/t",
		"s3:/b/t":                          "no bucket",
		"s3://b/a/../t":                    `".."`,
		"s3://b/t?nonsense=secret":         `": unknown query parameter "nonsense"`,
		"s3://b/t?accelerate=maybe":        `"accelerate"`,
		"s3a://id:secret@b/t":              "environment",
		"s3a://id:secret/more@b/t":         "environment",
		"gs://b?anonymous=true&sig=secret": "sig",
		"abfss://account/t":                "CONTAINER@ACCOUNT",
	} {
		_, err := store.Open(t.Context(), location, store.Options{})
		if !errors.Is(err, fault.Usage) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v; want %s", location, err, want)
		}
	}
}
