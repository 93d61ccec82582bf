// Package store reads and writes the objects of one table, wherever it is kept.
//
// Keys are relative to the table, separated by slashes, and stored exactly as given. An object
// appears whole or not at all, and is durable once its write has returned. ErrNotFound means that
// the store answered and the key is absent, and nothing else.
package store

import (
	"context"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/openfiles"
	"github.com/hudictl/hudictl/internal/base/spill"
	"github.com/hudictl/hudictl/internal/store/backend"
	"github.com/hudictl/hudictl/internal/store/local"
)

type (
	// Version names one content of an object.
	Version = backend.Version
	// Object describes a stored object.
	Object = backend.Object
)

// Op is a kind of request.
type Op string

// The kinds of request.
const (
	OpGet        Op = "get"
	OpRead       Op = "read" // a range, through a Reader
	OpStat       Op = "stat"
	OpList       Op = "list" // all its pages
	OpPut        Op = "put"
	OpUpload     Op = "upload" // Writer.Commit
	OpCreate     Op = "create"
	OpSwap       Op = "swap"
	OpDelete     Op = "delete" // one batch
	OpMakeDir    Op = "mkdir"
	OpRemoveDirs Op = "rmdir"
)

// Writes reports whether requests of this kind change the store.
func (op Op) Writes() bool { return op != OpGet && op != OpRead && op != OpStat && op != OpList }

// Request is one exchange with the store.
type Request struct {
	Op   Op
	Key  string // or prefix
	More int    // keys after Key in a batch of deletes
}

// Options change how a store is used.
type Options struct {
	// Intercept runs in place of each request, and sends it by calling do. An error of its own,
	// returned after do, is a lost reply. It is called from many goroutines.
	Intercept func(ctx context.Context, r Request, do func() error) error
	// Memory bounds what the readers of the table hold.
	Memory spill.Bound
}

// Store is the place of one table. It is safe for concurrent use.
type Store struct {
	driver   backend.Driver
	dir      *local.Dir // the driver again, if it is a directory
	prefix   string
	location string
	opts     Options
	progress *atomic.Uint64
	outage   *outage
	room     *spill.Room
	orUnder  string // see OrUnder

	ownConditions bool // our own driver checks the conditions on writes, so Probe has nothing to test
}

const parallelDeletes = 16

// Location returns the base path as Hudi spells it: an absolute path, or a URL without its query.
func (s *Store) Location() string { return s.location }

// Room returns the memory that all readers of the table share.
func (s *Store) Room() *spill.Room { return s.room }

// IsLocal reports whether the store is a directory.
func (s *Store) IsLocal() bool { return s.dir != nil }

// Close frees the store's connections.
func (s *Store) Close() error { return s.driver.Close() }

// request checks the key, calls the driver through the interceptor, and explains its error. Every request passes here.
func (s *Store) request(ctx context.Context, r Request, do func() error) error {
	if err := s.checkKey(r); err != nil {
		return err
	}
	defer s.advance(ctx)
	send := func() error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if ctx.Value(routineKey{}) == nil { // a renewal never waits behind the work
			if err := openfiles.Requests.Take(ctx); err != nil {
				return err
			}
			defer openfiles.Requests.Return()
		}
		if err := s.outage.check(); err != nil {
			return s.explainAs(backend.Unreachable, r, err)
		}
		start := time.Now()
		err := s.explain(ctx, r, do())
		s.outage.note(start, err)
		return err
	}
	if s.opts.Intercept == nil {
		return send()
	}
	return s.opts.Intercept(ctx, r, send)
}

// checkKey keeps every request inside the table.
func (s *Store) checkKey(r Request) error {
	key := r.Key
	switch r.Op {
	case OpList:
		key += "x" // a prefix may end anywhere
	case OpMakeDir, OpRemoveDirs:
		key = dirPrefix(key) + "x"
	default:
	}
	if !fs.ValidPath(key) || key == "." || strings.ContainsRune(key, 0) {
		return fault.Refused.New("bad_key", "%q is not a path inside the table %s", r.Key, s.location)
	}
	return nil
}

func dirPrefix(dir string) string {
	if dir == "" || dir == "." {
		return ""
	}
	return strings.TrimSuffix(dir, "/") + "/"
}

// Stat describes an object.
func (s *Store) Stat(ctx context.Context, key string) (object Object, err error) {
	err = s.request(ctx, Request{Op: OpStat, Key: key}, func() (err error) {
		object, err = s.driver.Stat(ctx, s.prefix+key)
		return err
	})
	if err != nil {
		return Object{}, err
	}
	object.Key = key
	return object, nil
}

// Put writes an object, replacing any. After an error it holds the old content or the new.
func (s *Store) Put(ctx context.Context, key string, data []byte) error {
	return s.request(ctx, Request{Op: OpPut, Key: key}, func() error {
		return s.driver.Put(s.watched(ctx), s.prefix+key, data)
	})
}

// List returns every object whose key starts with prefix, sorted by key.
func (s *Store) List(ctx context.Context, prefix string) ([]Object, error) {
	objects, err := s.list(ctx, backend.Query{Prefix: prefix})
	return slices.DeleteFunc(objects, isDir), err
}

// Keys is List without sizes and times, which cost a directory one system call a file.
func (s *Store) Keys(ctx context.Context, prefix string) ([]string, error) {
	objects, err := s.list(ctx, backend.Query{Prefix: prefix, NamesOnly: true})
	var keys []string
	for _, o := range objects {
		if !isDir(o) {
			keys = append(keys, o.Key)
		}
	}
	return keys, err
}

// ListDir returns what is directly in a directory ("" for the table's own), sorted. Files and
// directories have their whole keys, without a final slash. An absent directory is empty.
func (s *Store) ListDir(ctx context.Context, dir string) (files []Object, dirs []string, err error) {
	prefix := dirPrefix(dir)
	objects, err := s.list(ctx, backend.Query{Prefix: prefix, Shallow: true})
	for _, o := range objects {
		if !isDir(o) {
			files = append(files, o)
		} else if len(o.Key) > len(prefix)+1 {
			dirs = append(dirs, strings.TrimSuffix(o.Key, "/"))
		}
	}
	slices.Sort(dirs)
	return files, dirs, err
}

// isDir reports whether a listed key is a directory, or the empty object that Hadoop's connectors store for one.
func isDir(o Object) bool { return o.Key == "" || strings.HasSuffix(o.Key, "/") }

func (s *Store) list(ctx context.Context, q backend.Query) (objects []Object, err error) {
	r := Request{Op: OpList, Key: q.Prefix}
	q.Prefix = s.prefix + q.Prefix
	err = s.request(ctx, r, func() (err error) {
		objects, err = s.driver.List(s.watched(ctx), q)
		return err
	})
	if err != nil {
		return nil, err
	}
	objects = slices.DeleteFunc(objects, func(o Object) bool {
		return o.Size == 0 && strings.HasSuffix(o.Key, "_$folder$") // EMR's stand-in for a directory
	})
	for i := range objects {
		objects[i].Key = strings.TrimPrefix(objects[i].Key, s.prefix)
	}
	slices.SortFunc(objects, func(a, b Object) int { return strings.Compare(a.Key, b.Key) })
	return slices.CompactFunc(objects, func(a, b Object) bool { return a.Key == b.Key }), nil
}

// Delete removes objects, in no particular order. Absent ones are no error. After an error any of them may remain.
func (s *Store) Delete(ctx context.Context, keys ...string) error {
	for _, key := range keys {
		if err := s.checkKey(Request{Op: OpDelete, Key: key}); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDeletes)
	for batch := range slices.Chunk(keys, s.driver.DeleteLimit()) {
		whole := make([]string, len(batch))
		for i, key := range batch {
			whole[i] = s.prefix + key
		}
		group.Go(func() error {
			r := Request{Op: OpDelete, Key: batch[0], More: len(batch) - 1}
			return s.request(ctx, r, func() error { return s.driver.Delete(s.watched(ctx), whole) })
		})
	}
	return group.Wait()
}
