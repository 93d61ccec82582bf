package store_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/store/mem"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/storetest"
	"github.com/hudictl/hudictl/internal/testkit/storetest/servers"
	_ "github.com/hudictl/hudictl/table/stores"
)

type intercept = func(ctx context.Context, r store.Request, do func() error) error

func open(t testing.TB, location string, i intercept) *store.Store {
	t.Helper()
	st, err := store.Open(t.Context(), location, store.Options{Intercept: i})
	must.Do(t, err)
	t.Cleanup(func() { _ = st.Close() })
	return st
}

// subject is one test's own empty table on a shared server.
type subject struct {
	*store.Store
	storetest.Table
	server string
}

// TestConformance holds every driver to the same behaviour.
func TestConformance(t *testing.T) {
	everywhere := []behaviour{
		{"absent keys", absentKeys}, {"create and swap", createAndSwap}, {"races", races}, {"odd keys", oddKeys},
		{"bad keys", badKeys}, {"long listings", longListings}, {"large objects", largeObjects},
		{"unfinished uploads", unfinishedUploads}, {"injected faults", injectedFaults},
	}
	for _, server := range append([]servers.Server{{Name: "directory", Start: directory}, {Name: "memory", Start: memory}},
		servers.All...) {
		t.Run(server.Name, func(t *testing.T) {
			table, behaviours := server.Start(t), everywhere
			table.Setenv(t)
			if table.Proxy != nil {
				behaviours = slices.Concat(everywhere, overHTTP)
			}
			for i, b := range behaviours {
				t.Run(b.name, func(t *testing.T) {
					own := table
					own.URL = strings.Replace(table.URL, servers.Path, fmt.Sprint(servers.Path, "/", i), 1)
					if table.Proxy != nil {
						defer table.Proxy.SetTamper(nil)
					}
					b.test(t, subject{open(t, own.URL, nil), own, server.Name})
				})
			}
		})
	}
}

type behaviour struct {
	name string
	test func(*testing.T, subject)
}

func directory(t testing.TB) storetest.Table {
	return storetest.Table{URL: t.TempDir() + "/" + servers.Path}
}

func memory(t testing.TB) storetest.Table {
	t.Cleanup(func() { mem.Drop("conformance") })
	return storetest.Table{URL: "mem://conformance/" + servers.Path}
}

func (s subject) expect(t *testing.T, key, want string) {
	t.Helper()
	if got, err := s.Get(t.Context(), key); err != nil || string(got) != want {
		t.Fatalf("%q holds %.40q, %v; want %.40q", key, got, err, want)
	}
}

func (s subject) expectKeys(t *testing.T, prefix string, want ...string) {
	t.Helper()
	got, err := s.Keys(t.Context(), prefix)
	want = slices.Sorted(slices.Values(want))
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("%d keys %.500s, %v; want %d %.500s",
			len(got), fmt.Sprintf("%q", got), err, len(want), fmt.Sprintf("%q", want))
	}
}

func absentKeys(t *testing.T, s subject) {
	ctx := t.Context()
	s.expectKeys(t, "")
	must.Do(t, s.Put(ctx, "dir/file", nil))
	for _, key := range []string{"none", "dir", "dir/file/below", "no/dir"} {
		if key == "dir" && s.server == "seaweedfs" {
			continue // it serves its directories as empty objects
		}
		_, statErr := s.Stat(ctx, key)
		_, getErr := s.Get(ctx, key)
		if !errors.Is(getErr, store.ErrNotFound) || !errors.Is(statErr, fs.ErrNotExist) {
			t.Errorf("%s: get: %v; stat: %v", key, getErr, statErr)
		}
		must.Do(t, s.Delete(ctx, key))
	}
	s.expect(t, "dir/file", "")
	if o, err := s.Stat(ctx, "dir/file"); err != nil || o.Key != "dir/file" || o.Size != 0 ||
		time.Since(o.ModTime).Abs() > time.Hour {
		t.Errorf("stat: %v, %v", o, err)
	}
}

func createAndSwap(t *testing.T, s subject) {
	ctx := t.Context()
	must.Do(t, s.Probe(ctx))
	first, err := s.Create(ctx, "k", []byte("1"))
	must.Do(t, err)
	if _, err := s.Create(ctx, "k", []byte("x")); !errors.Is(err, store.ErrExists) {
		t.Errorf("second create: %v", err)
	}
	second, err := s.Swap(ctx, "k", first, []byte("2"))
	must.Do(t, err)
	if _, err := s.Swap(ctx, "k", first, []byte("x")); !errors.Is(err, store.ErrChanged) {
		t.Errorf("stale swap: %v", err)
	}
	if data, version, err := s.GetVersioned(ctx, "k"); string(data) != "2" || version != second {
		t.Errorf("read %q at %s, %v; wrote at %s", data, version, err, second)
	}
	must.Do(t, s.Put(ctx, "k", []byte("3")))
	s.expect(t, "k", "3")
	_, third, _ := s.GetVersioned(ctx, "k")
	must.Do(t, s.Delete(ctx, "k"))
	if _, err := s.Swap(ctx, "k", third, []byte("x")); !errors.Is(err, store.ErrChanged) {
		t.Errorf("swap of a deleted key: %v", err)
	}
	_, err = s.Create(ctx, "empty", nil)
	must.Do(t, err)
	if _, err := s.Create(ctx, "empty", nil); !errors.Is(err, store.ErrExists) {
		t.Errorf("second empty create: %v", err)
	}
	s.expectKeys(t, "", "empty")
}

func races(t *testing.T, s subject) {
	racers, rounds := 6, 10
	if s.server == "seaweedfs" {
		racers, rounds = 2, 3 // each loser waits seconds for a lock
	}
	var version store.Version
	for round := range rounds {
		var group sync.WaitGroup
		winners := make(chan string, racers)
		for racer := range racers {
			group.Go(func() {
				var err error
				body := fmt.Sprint(round, " ", racer)
				if round == 0 {
					_, err = s.Create(t.Context(), "k", []byte(body))
				} else {
					_, err = s.Swap(t.Context(), "k", version, []byte(body))
				}
				if err == nil {
					winners <- body
				} else if !errors.Is(err, store.ErrExists) && !errors.Is(err, store.ErrChanged) {
					t.Error(err)
				}
			})
		}
		group.Wait()
		if len(winners) != 1 {
			t.Fatalf("round %d had %d winners", round, len(winners))
		}
		s.expect(t, "k", <-winners)
		_, version, _ = s.GetVersioned(t.Context(), "k")
	}
}

func oddKeys(t *testing.T, s subject) {
	ctx := t.Context()
	dirs := []string{"d=2024%2F01", "d=2024", "a b", "a+b", "a#b", "a?b", "a&b=c", "a:b", "São 東京", "etc..", "__0x41__",
		"100%", "it's <x>", ".hidden"}
	var keys []string
	for _, dir := range dirs {
		created, put, uploaded := dir+"/f.attrs", dir+"/"+dir, dir+"/z"
		_, err := s.Create(ctx, created, []byte(created))
		must.Do(t, errors.Join(err, s.Put(ctx, put, []byte(put)), upload(ctx, s.Store, uploaded, []byte(uploaded))))
		for _, key := range []string{created, put, uploaded} {
			s.expect(t, key, key)
			if o, err := s.Stat(ctx, key); err != nil || o.Size != int64(len(key)) {
				t.Errorf("stat %q: %v, %v", key, o, err)
			}
		}
		s.expectKeys(t, dir+"/", created, put, uploaded)
		keys = append(keys, created, put, uploaded)
	}
	s.expectKeys(t, "", keys...)
	if files, got, err := s.ListDir(ctx, ""); len(files) != 0 || !slices.Equal(got, slices.Sorted(slices.Values(dirs))) {
		t.Errorf("files %v, directories %q, %v", files, got, err)
	}
	must.Do(t, s.Delete(ctx, keys...))
	s.expectKeys(t, "")
}

func badKeys(t *testing.T, s subject) {
	ctx := t.Context()
	for _, key := range []string{"", ".", "..", "../x", "a/../../x", "/x", "a//b", "a/", "a\x00b", "\xff"} {
		_, getErr := s.Get(ctx, key)
		_, createErr := s.Create(ctx, key, nil)
		_, writerErr := s.NewWriter(ctx, key)
		for i, err := range []error{getErr, createErr, writerErr, s.Put(ctx, key, nil), s.Delete(ctx, "fine", key)} {
			if fault.CodeOf(err) != "bad_key" {
				t.Errorf("%q, call %d: %v", key, i, err)
			}
		}
	}
	if _, err := s.List(ctx, "../"); fault.CodeOf(err) != "bad_key" {
		t.Errorf("list: %v", err)
	}
}

// longListings crosses a page of 1,000 with directories that sort differently with and without their slash.
func longListings(t *testing.T, s subject) {
	var keys, dirs []string
	for i := range 350 {
		for _, suffix := range []string{"", "-a", " b"} {
			dir := fmt.Sprintf("t/p%03d%s", i, suffix)
			dirs, keys = append(dirs, dir), append(keys, dir+"/f")
		}
	}
	keys = append(keys, "t/top")
	var group errgroup.Group
	group.SetLimit(8)
	for _, key := range append(slices.Clip(keys), "t-other") {
		group.Go(func() error { return s.Put(t.Context(), key, []byte("x")) })
	}
	must.Do(t, group.Wait())
	s.expectKeys(t, "t/", keys...)
	s.expectKeys(t, "t/p001", keys[3:6]...)
	files, got, err := s.ListDir(t.Context(), "t")
	slices.Sort(dirs)
	if len(files) != 1 || files[0].Key != "t/top" || files[0].Size != 1 || !slices.Equal(got, dirs) {
		t.Errorf("files %v, %d of %d directories, %v", files, len(got), len(dirs), err)
	}
	must.Do(t, s.Delete(t.Context(), keys...))
	s.expectKeys(t, "", "t-other")
}

func upload(ctx context.Context, st *store.Store, key string, data []byte) error {
	w, err := st.NewWriter(ctx, key)
	if err != nil {
		return err
	}
	defer w.Abort()
	for part := range slices.Chunk(data, 1_000_003) {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return w.Commit()
}

var large = sync.OnceValue(func() []byte {
	data := make([]byte, 17<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
})

func largeObjects(t *testing.T, s subject) {
	const key = "etc../d=%2F/large"
	data := large()
	must.Do(t, upload(t.Context(), s.Store, key, data))
	s.expect(t, key, string(data))
	r, err := s.NewReader(t.Context(), key, -1)
	must.Do(t, err)
	for _, offset := range []int{0, 8<<20 - 50, len(data) - 100, len(data) - 30, len(data)} {
		got, want := make([]byte, 100), data[offset:min(offset+100, len(data))]
		n, err := r.ReadAt(got, int64(offset))
		if !bytes.Equal(got[:n], want) || errors.Is(err, io.EOF) != (len(want) < 100) {
			t.Errorf("at %d: %d bytes, %v", offset, n, err)
		}
	}
	r, _ = s.NewReader(t.Context(), key, int64(len(data))+100)
	for _, offset := range []int{len(data) - 10, len(data) + 10} {
		if _, err := r.ReadAt(make([]byte, 50), int64(offset)); err == nil || errors.Is(err, io.EOF) ||
			errors.Is(err, fault.Busy) {
			t.Errorf("a truncated object, at %d: %v", offset, err)
		}
	}
}

func unfinishedUploads(t *testing.T, s subject) {
	must.Do(t, s.Put(t.Context(), "k", []byte("old")))
	for _, size := range []int{10, 9 << 20} {
		for _, aborted := range []bool{true, false} {
			ctx, cancel := context.WithCancel(t.Context())
			w, err := s.NewWriter(ctx, "k")
			must.Do(t, err)
			_, err = w.Write(large()[:size])
			must.Do(t, err)
			s.expectKeys(t, "", "k")
			if aborted {
				w.Abort()
			} else {
				cancel()
			}
			if w.Commit() == nil {
				t.Errorf("committed %d bytes, aborted: %v", size, aborted)
			}
			cancel()
			s.expect(t, "k", "old")
		}
	}
}

func injectedFaults(t *testing.T, s subject) {
	ctx, injected := t.Context(), errors.New("injected")
	var next atomic.Pointer[func(do func() error) error]
	var down atomic.Bool
	st := open(t, s.URL, func(_ context.Context, _ store.Request, do func() error) error {
		if f := next.Swap(nil); f != nil {
			return (*f)(do)
		}
		if down.Load() {
			return injected
		}
		return do()
	})
	for _, c := range []struct {
		name   string
		fault  func(do func() error) error
		want   error
		stored string
	}{
		{"reply lost", func(do func() error) error { _ = do(); return injected }, nil, "new"},
		{"sent twice", func(do func() error) error { _ = do(); return do() }, nil, "new"},
		{"refused", func(func() error) error { return injected }, injected, "old"},
		{"reply lost, then down", func(do func() error) error { _ = do(); down.Store(true); return injected }, fault.Unknown,
			"new"},
		{"reply lost, then overwritten", func(do func() error) error {
			return errors.Join(do(), s.Put(ctx, "k", []byte("rival")), injected)
		}, fault.Unknown, "rival"},
	} {
		must.Do(t, s.Put(ctx, "k", []byte("old")))
		_, old, _ := s.GetVersioned(ctx, "k")
		down.Store(false)
		next.Store(&c.fault)
		version, err := st.Swap(ctx, "k", old, []byte("new"))
		if !errors.Is(err, c.want) || errors.Is(err, store.ErrChanged) {
			t.Errorf("%s: %v, want %v", c.name, err, c.want)
		}
		if data, current, _ := s.GetVersioned(ctx, "k"); string(data) != c.stored || err == nil && version != current {
			t.Errorf("%s: stored %q at %s, returned %s", c.name, data, current, version)
		}
	}
}
