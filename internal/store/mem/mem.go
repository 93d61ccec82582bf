// Package mem serves mem://NAME, a bucket that all who open the same name in one process share.
// It starts no goroutine and holds no channel, so it works inside testing/synctest.
package mem

import (
	"context"
	"io"
	"net/url"
	"sync"

	"gocloud.dev/blob/memblob"
	"gocloud.dev/gcerrors"

	"github.com/hudictl/hudictl/internal/store/backend"
)

var buckets sync.Map // name -> *bucket

// Open implements backend.Opener.
func Open(_ context.Context, u *url.URL) (backend.Mount, error) {
	b, ok := buckets.Load(u.Host)
	if !ok {
		b, _ = buckets.LoadOrStore(u.Host, &bucket{Portable: backend.Portable{Bucket: memblob.OpenBucket(nil)}})
	}
	return backend.NewMount(b.(*bucket), "mem://"+u.Host, u), nil
}

// Drop forgets the bucket of that name.
func Drop(name string) { buckets.Delete(name) }

type bucket struct {
	backend.Portable
	writing sync.Mutex // makes the comparison and the write of PutIf one step
}

func (b *bucket) Put(ctx context.Context, key string, data []byte) error {
	b.writing.Lock()
	defer b.writing.Unlock()
	return b.Portable.Put(ctx, key, data)
}

func (b *bucket) PutIf(ctx context.Context, key string, old backend.Version, data []byte) (backend.Version, error) {
	b.writing.Lock()
	defer b.writing.Unlock()
	current := backend.Absent
	if stored, err := b.Bucket.ReadAll(ctx, key); err == nil {
		current = backend.ContentVersion(stored)
	} else if b.Cause(err) != backend.NotFound {
		return backend.Absent, err
	}
	if current != old {
		return backend.Absent, backend.ErrConflict
	}
	return backend.ContentVersion(data), b.Portable.Put(ctx, key, data)
}

func (b *bucket) Upload(ctx context.Context, key string) (io.WriteCloser, error) {
	w, err := b.Portable.Upload(ctx, key)
	return upload{w, &b.writing}, err
}

type upload struct {
	io.WriteCloser
	writing *sync.Mutex
}

func (u upload) Close() error {
	u.writing.Lock()
	defer u.writing.Unlock()
	return u.WriteCloser.Close()
}

func (b *bucket) Delete(ctx context.Context, keys []string) error {
	b.writing.Lock()
	defer b.writing.Unlock()
	if err := b.Bucket.Delete(ctx, keys[0]); b.Cause(err) != backend.NotFound {
		return err
	}
	return nil
}

// DeleteLimit is one, so that an injected fault can fall between any two keys.
func (*bucket) DeleteLimit() int { return 1 }

func (*bucket) Cause(err error) backend.Cause {
	if gcerrors.Code(err) == gcerrors.NotFound {
		return backend.NotFound
	}
	return backend.Other
}

// Close leaves the bucket to those who share it.
func (*bucket) Close() error { return nil }
