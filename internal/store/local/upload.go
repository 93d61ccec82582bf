package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/hudictl/hudictl/internal/base/openfiles"
)

// Upload implements backend.Driver. It never waits for another upload to end, which may depend on this one.
// So where no more files may stay open, the file is opened for each write.
func (d *Dir) Upload(ctx context.Context, key string) (io.WriteCloser, error) {
	if !openfiles.Uploads.TryTake() {
		return d.beginReopened(ctx, key)
	}
	upload, err := d.Portable.Upload(ctx, key)
	if err != nil {
		openfiles.Uploads.Return()
		return nil, err
	}
	return keptOpen{upload}, nil
}

// Put implements backend.Driver.
func (d *Dir) Put(ctx context.Context, key string, data []byte) error {
	file, err := d.stage(key)
	if err != nil {
		return err
	}
	_, _ = file.Write(data) // Close reports a failure
	return (&writer{file, ctx}).Close()
}

type keptOpen struct{ io.WriteCloser }

func (u keptOpen) Close() error {
	defer openfiles.Uploads.Return()
	return u.WriteCloser.Close()
}

// reopened is an upload whose file in tempDir is closed between writes, and so cannot be locked.
// It is named for a ticket, and Sweep leaves it while that is held.
type reopened struct {
	ctx          context.Context
	dir          *Dir
	target, temp string
	failed       error
}

// sharedTicket is held while there are reopened uploads.
type sharedTicket struct {
	sync.Mutex
	*Ticket
	users, names int
}

func (d *Dir) beginReopened(ctx context.Context, key string) (_ io.WriteCloser, err error) {
	target, err := d.path(key)
	if err != nil {
		return nil, err
	}
	t := &d.uploads
	t.Lock()
	defer t.Unlock()
	if t.users == 0 {
		if t.Ticket, err = d.TakeTicket("uploads"); err != nil {
			return nil, err
		}
	}
	t.users, t.names = t.users+1, t.names+1
	u := &reopened{ctx: ctx, dir: d, target: target, temp: d.tempPath(fmt.Sprint(t.name, ".", t.names))}
	u.failed = os.WriteFile(u.temp, nil, 0o666)
	return u, nil
}

func (u *reopened) Write(p []byte) (n int, _ error) {
	if u.failed == nil {
		u.failed = openfiles.Requests.Take(u.ctx)
	}
	if u.failed != nil {
		return 0, u.failed
	}
	defer openfiles.Requests.Return()
	file, err := os.OpenFile(u.temp, os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		n, err = file.Write(p)
		err = errors.Join(err, file.Close())
	}
	u.failed = err
	return n, err
}

func (u *reopened) Close() error {
	defer u.end()
	if err := errors.Join(u.failed, u.ctx.Err()); err != nil {
		return err
	}
	file, err := os.OpenFile(u.temp, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	_ = tryLock(file, exclusive) // it may get a name of its own on the way
	return (&writer{&staged{dir: u.dir, file: file, target: u.target, temp: u.temp}, u.ctx}).Close()
}

func (u *reopened) end() {
	_ = os.Remove(u.temp)
	t := &u.dir.uploads
	t.Lock()
	defer t.Unlock()
	if t.users--; t.users == 0 {
		t.Return()
	}
}
