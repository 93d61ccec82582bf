package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/metatabletest"
)

const tripColumns = "id:string,ts:timestamp,city:string,rider:string,driver:string," +
	"fare:double,distance_km:double,passengers:long,paid:boolean,note:string"

// emptyTable returns a table of no trips, if indexed with the metadata table that Spark makes by default.
func (b *bench) emptyTable(indexed bool) string {
	if b.prepare {
		return ""
	}
	return b.ensure(filepath.Join(b.scratch, fmt.Sprint("empty-", indexed)), func(path string) error {
		_, err := output(b.hudictl("init", path, "--key", "id", "--partition-by", "city", "--order-by", "ts", "--name",
			"trips", "--schema", tripColumns))
		if err != nil || !indexed {
			return err
		}
		st, err := store.Open(b.ctx, path, store.Options{})
		if err != nil {
			return err
		}
		return errors.Join(metatabletest.Build(b.ctx, st), st.Close())
	})
}

func loadWithMetadata(b *bench) (string, error) {
	input := b.all("csv")
	with, without := b.changing(b.emptyTable(true), input, "insert"), b.changing(b.emptyTable(false), input, "insert")
	with.label, without.label = "with", "without"
	return b.compare(contest{sides: []side{with, without}, maxRatio: 1.15, maxMiB: 512})
}

// appending returns a command that appends the same rows in many commits.
func (b *bench) appending(table, input string, commits int, flags []string) *exec.Cmd {
	return b.repeating(commits, append([]string{"write", table, input, "--op", "insert"}, flags...)...)
}

// indexedAfter returns a table with a metadata table, after that many commits of the input.
func (b *bench) indexedAfter(input string, commits int, flags ...string) string {
	empty := b.emptyTable(true)
	if b.prepare {
		return ""
	}
	return b.ensure(filepath.Join(b.scratch,
		fmt.Sprint(filepath.Base(input), "-times-", commits, strings.Join(flags, ""))), func(path string) error {
		if err := cloneTable(empty, path); err != nil {
			return err
		}
		if _, err := output(b.appending(path, input, commits, flags)); err != nil {
			return err
		}
		_, err := output(b.hudictl("metadata", "validate", path))
		return err
	})
}

func commitsWithMetadata(flags ...string) func(*bench) (string, error) {
	return func(b *bench) (string, error) {
		const round = 10 // commits, of which one compacts the metadata table
		input := b.input(trips{format: "csv", count: 1000})
		var sides []side
		for _, before := range []int{500, 20} {
			sides = append(sides, side{label: fmt.Sprint("after ", before), from: b.indexedAfter(input, before, flags...),
				command: func(table string) *exec.Cmd {
					return b.appending(table, input, round, flags)
				}})
		}
		return b.compare(contest{sides: sides, maxRatio: 1.5})
	}
}

// planningRequests counts the requests of a read, but for those of its data files.
func planningRequests(b *bench) (string, error) {
	const partitions = 5000
	table := b.indexedAfter(b.input(trips{format: "csv", count: partitions, zones: partitions}), 1)
	if b.err != nil || b.prepare {
		return "", b.err
	}
	backend := s3mem.New()
	if err := upload(backend, "bench", table); err != nil {
		return "", err
	}
	var requests atomic.Int64
	s3 := gofakes3.New(backend).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, ".parquet") || strings.Contains(r.URL.Path, "/.hoodie/") {
			requests.Add(1)
		}
		s3.ServeHTTP(w, r)
	}))
	defer server.Close()
	count, err := output(withTestCredentials(b.hudictl("collect",
		"s3://bench/trips?use_path_style=true&region=us-east-1&endpoint="+server.URL, "--count")))
	if err == nil && count != strconv.Itoa(partitions) {
		err = fmt.Errorf("the table has %s rows, not %d", count, partitions)
	}
	return fmt.Sprintf("  requests %d%s\n", requests.Load(), verdict(requests.Load(), 49)), err
}

func upload(backend *s3mem.Backend, bucket, table string) error {
	if err := backend.CreateBucket(bucket); err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(table), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(table, name))
		if err == nil {
			headers := map[string]string{"Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"}
			_, err = backend.PutObject(bucket, "trips/"+name, headers, strings.NewReader(string(data)), int64(len(data)), nil)
		}
		return err
	})
}
