package gcs

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"
	"golang.org/x/oauth2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"

	"github.com/hudictl/hudictl/internal/store/backend"
)

type driver struct {
	backend.Portable
	client     *storage.Client
	name       string
	bucketSeen atomic.Bool
	tokens     *backend.Credentials[*oauth2.Token] // nil if anonymous
}

// retries bounds the attempts of one operation, which the SDK would repeat for ever. Each page of a listing and each
// chunk of an upload starts afresh.
func (d *driver) retries() []storage.RetryOption {
	var retries backend.Retries
	return []storage.RetryOption{
		storage.WithPolicy(storage.RetryAlways),
		storage.WithBackoff(gax.Backoff{Initial: 100 * time.Millisecond, Max: backend.LongestPause(), Multiplier: 2}),
		storage.WithErrorFunc(func(err error) bool {
			if err == nil {
				retries = backend.Retries{}
				return false
			}
			return retries.AllowAfter(err, d.Cause(err), storage.ShouldRetry(err))
		}),
	}
}

func (d *driver) object(key string) *storage.ObjectHandle {
	return d.client.Bucket(d.name).Object(key).Retryer(d.retries()...)
}

func (d *driver) rename(request backend.As, key string) {
	var object **storage.ObjectHandle
	if request(&object) {
		*object = d.object(key)
	}
	var w *storage.Writer
	if request(&w) {
		w.ChunkRetryDeadline = math.MaxInt64 // it counts from a chunk's start, so a slow one would never be retried
	}
}

func versionOf(reply backend.As) backend.Version {
	var r *storage.Reader
	reply(&r)
	return generation(r.Attrs.Generation)
}

func generation(n int64) backend.Version { return backend.Version(strconv.FormatInt(n, 10)) }

// checked tells a missing bucket from a missing object, which get the same answer, by listing the bucket once.
func (d *driver) checked(ctx context.Context, key string, err error) error {
	if err == nil {
		d.bucketSeen.Store(true)
	}
	if d.Cause(err) != backend.NotFound || d.bucketSeen.Load() {
		return err
	}
	objects := d.objects(ctx, &storage.Query{Prefix: key})
	objects.PageInfo().MaxSize = 1
	_, listErr := objects.Next()
	if listErr != nil && !errors.Is(listErr, iterator.Done) && d.Cause(listErr) != backend.Denied {
		return listErr
	}
	d.bucketSeen.Store(true)
	return err
}

func (d *driver) Read(ctx context.Context, key string, offset, length int64) (backend.Body, error) {
	body, err := d.Portable.Read(ctx, key, offset, length)
	return body, d.checked(ctx, key, err)
}

func (d *driver) Stat(ctx context.Context, key string) (backend.Object, error) {
	attrs, err := d.object(key).Attrs(ctx)
	if err := d.checked(ctx, key, err); err != nil {
		return backend.Object{}, err
	}
	return backend.Object{Size: attrs.Size, ModTime: attrs.Updated}, nil
}

func (d *driver) objects(ctx context.Context, q *storage.Query) *storage.ObjectIterator {
	return d.client.Bucket(d.name).Retryer(d.retries()...).Objects(ctx, q)
}

// List goes to the SDK, since gocloud's listing has no way to bound its retries.
func (d *driver) List(ctx context.Context, q backend.Query) ([]backend.Object, error) {
	query := &storage.Query{Prefix: q.Prefix}
	if q.Shallow {
		query.Delimiter = "/"
	}
	if err := query.SetAttrSelection([]string{"Name", "Size", "Updated"}); err != nil {
		return nil, err
	}
	var found []backend.Object
	for objects := d.objects(ctx, query); ; {
		attrs, err := objects.Next()
		if errors.Is(err, iterator.Done) {
			d.bucketSeen.Store(true)
			return found, nil
		}
		if err != nil {
			return nil, err
		}
		found = append(found, backend.Object{Key: attrs.Name + attrs.Prefix, Size: attrs.Size, ModTime: attrs.Updated})
	}
}

// write sends data in one request, which the SDK can repeat only if it has a chunk to buffer it in.
func write(ctx context.Context, object *storage.ObjectHandle, data []byte, chunk int) (backend.Version, error) {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	w := object.NewWriter(ctx)
	w.ContentType, w.ChunkSize = backend.ContentType, chunk
	w.CRC32C, w.SendCRC32C = crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)), true
	if _, err := w.Write(data); err != nil {
		return backend.Absent, err
	}
	if err := w.Close(); err != nil {
		return backend.Absent, err
	}
	return generation(w.Attrs().Generation), nil
}

func (d *driver) Put(ctx context.Context, key string, data []byte) error {
	_, err := write(ctx, d.object(key), data, len(data)+1)
	return err
}

func (d *driver) PutIf(ctx context.Context, key string, old backend.Version, data []byte) (backend.Version, error) {
	condition := storage.Conditions{DoesNotExist: old == backend.Absent}
	if old != backend.Absent {
		var err error
		if condition.GenerationMatch, err = strconv.ParseInt(string(old), 10, 64); err != nil {
			return backend.Absent, err
		}
	}
	return write(ctx, d.object(key).If(condition).Retryer(storage.WithPolicy(storage.RetryNever)), data, 0)
}

func (d *driver) Upload(ctx context.Context, key string) (io.WriteCloser, error) {
	return backend.NewSpool(ctx, d, key, d.Portable.Upload), nil
}

func (d *driver) Delete(ctx context.Context, keys []string) error {
	if err := d.checked(ctx, keys[0], d.object(keys[0]).Delete(ctx)); d.Cause(err) != backend.NotFound {
		return err
	}
	return nil
}

// DeleteLimit is one, as the SDK has no batches. The store deletes many at a time.
func (*driver) DeleteLimit() int { return 1 }

func (d *driver) Close() error { return d.client.Close() }

func (d *driver) Cause(err error) backend.Cause {
	reply, replied := errors.AsType[*googleapi.Error](err)
	switch {
	case errors.Is(err, storage.ErrObjectNotExist):
		return backend.NotFound
	case errors.Is(err, storage.ErrBucketNotExist), replied && reply.Code == http.StatusNotFound:
		return backend.NoBucket
	case replied:
		return d.tokens.Sort(backend.StatusCause(reply.Code))
	}
	return backend.NetworkCause(err)
}

func (*driver) Describe(err error) string {
	reply, replied := errors.AsType[*googleapi.Error](err)
	if !replied {
		return ""
	}
	if reply.Message == "" {
		return fmt.Sprint(reply.Code, " ", http.StatusText(reply.Code))
	}
	return fmt.Sprint(reply.Code, " ", reply.Message)
}
