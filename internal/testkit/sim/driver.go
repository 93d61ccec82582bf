package sim

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/url"
	"time"

	"github.com/hudictl/hudictl/internal/store/backend"
)

const location = "sim://bucket"

type processKey struct{}

func init() {
	backend.Register(func(ctx context.Context, u *url.URL) (backend.Mount, error) {
		p, ok := ctx.Value(processKey{}).(*process)
		if !ok {
			return backend.Mount{}, errors.New("only a simulated process can open it")
		}
		return backend.NewMount(driver{p}, location, u), nil
	}, "sim")
}

// The kinds of request, as a driver sees them.
const (
	opGet    = "get"
	opStat   = "stat"
	opList   = "list"
	opPut    = "put"
	opCreate = "create"
	opSwap   = "swap"
	opDelete = "delete"
)

type request struct{ op, key string }

func (r request) writes() bool { return r.op != opGet && r.op != opStat && r.op != opList }

// storeError is a failure that the driver can sort.
type storeError struct {
	cause backend.Cause
	text  string
}

func (e storeError) Error() string { return e.text }

var (
	errAbsent      = storeError{backend.NotFound, "absent"}
	errConflict    = storeError{backend.Conflict, "condition failed"}
	errUnreachable = storeError{backend.Unreachable, "unreachable"}
	errThrottled   = storeError{backend.Throttled, "throttled"}
	errNoReply     = storeError{backend.Interrupted, "no reply"}
	errDead        = storeError{backend.Denied, "the process is dead"}
)

// driver is one process's way to the bucket.
type driver struct{ *process }

func (d driver) Read(ctx context.Context, key string, offset, length int64) (body backend.Body, err error) {
	err = d.send(ctx, request{opGet, key}, func() error {
		o := d.world.bucket.get(key)
		if o == nil {
			return errAbsent
		}
		data := o.data[min(offset, int64(len(o.data))):]
		if length >= 0 {
			data = data[:min(length, int64(len(data)))]
		}
		body = backend.Body{ReadCloser: io.NopCloser(bytes.NewReader(data)), Size: int64(len(o.data)), Version: o.version}
		return nil
	})
	return body, err
}

func (d driver) Stat(ctx context.Context, key string) (found backend.Object, err error) {
	err = d.send(ctx, request{opStat, key}, func() error {
		o := d.world.bucket.get(key)
		if o == nil {
			return errAbsent
		}
		found = o.describe()
		return nil
	})
	return found, err
}

func (d driver) List(ctx context.Context, q backend.Query) (listed []backend.Object, err error) {
	err = d.send(ctx, request{opList, q.Prefix}, func() error {
		listed = d.world.bucket.list(q)
		return nil
	})
	return listed, err
}

func (d driver) Put(ctx context.Context, key string, data []byte) error {
	o := newObject(d.world.kind, key, bytes.Clone(data))
	return d.send(ctx, request{opPut, key}, func() error {
		d.world.put(d.process, o)
		return nil
	})
}

func (d driver) PutIf(ctx context.Context, key string, old backend.Version, data []byte) (backend.Version, error) {
	o, op := newObject(d.world.kind, key, bytes.Clone(data)), opSwap
	if old == backend.Absent {
		op = opCreate
	}
	err := d.send(ctx, request{op, key}, func() error {
		if current := d.world.bucket.get(key); current == nil && old != backend.Absent ||
			current != nil && current.version != old {
			return errConflict
		}
		d.world.put(d.process, o)
		return nil
	})
	if err != nil {
		return backend.Absent, err
	}
	return o.version, nil
}

// Upload takes time too, which keeps the goroutines that write the files of one process out of step.
func (d driver) Upload(ctx context.Context, key string) (io.WriteCloser, error) {
	d.world.locked(func() { d.world.beginUpload(key) })
	time.Sleep(d.between(0, time.Millisecond, "upload", key))
	return &upload{driver: d, ctx: ctx, key: key}, nil
}

type upload struct {
	bytes.Buffer
	driver driver
	ctx    context.Context
	key    string
}

func (u *upload) Close() error {
	if err := u.ctx.Err(); err != nil {
		return err
	}
	return u.driver.Put(u.ctx, u.key, u.Bytes())
}

func (d driver) Delete(ctx context.Context, keys []string) error {
	return d.send(ctx, request{opDelete, keys[0]}, func() error {
		d.world.delete(keys[0])
		return nil
	})
}

// DeleteLimit is one, so that a fault can fall between any two keys.
func (driver) DeleteLimit() int { return 1 }

func (driver) Cause(err error) backend.Cause {
	sorted, _ := errors.AsType[storeError](err)
	return sorted.cause
}

func (driver) Close() error { return nil }
