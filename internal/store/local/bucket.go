package local

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"gocloud.dev/blob/driver"
	"gocloud.dev/gcerrors"

	"github.com/hudictl/hudictl/internal/store/backend"
)

// bucket is a Dir as gocloud sees it.
type bucket struct{ dir *Dir }

func (b bucket) Attributes(_ context.Context, key string) (*driver.Attributes, error) {
	path, err := b.dir.path(key)
	if err != nil {
		return nil, err
	}
	info, err := regular(os.Stat(path))
	if err != nil {
		return nil, err
	}
	return &driver.Attributes{ContentType: backend.ContentType, Size: info.Size(), ModTime: info.ModTime()}, nil
}

// regular treats a directory as a blob store does: as no object.
func regular(info fs.FileInfo, err error) (fs.FileInfo, error) {
	if err == nil && info.IsDir() {
		return nil, fs.ErrNotExist
	}
	return info, err
}

func (b bucket) NewRangeReader(_ context.Context, key string, offset, length int64, _ *driver.ReaderOptions) (driver.Reader, error) {
	path, err := b.dir.path(key)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := regular(file.Stat())
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	if length < 0 {
		length = max(info.Size()-offset, 0)
	}
	attrs := driver.ReaderAttributes{ContentType: backend.ContentType, Size: info.Size(), ModTime: info.ModTime()}
	return &reader{io.NewSectionReader(file, offset, length), file, attrs}, nil
}

type reader struct {
	io.Reader
	io.Closer
	attrs driver.ReaderAttributes
}

func (r *reader) Attributes() *driver.ReaderAttributes { return &r.attrs }

func (*reader) As(any) bool { return false }

func (b bucket) NewTypedWriter(ctx context.Context, key, _ string, opts *driver.WriterOptions) (driver.Writer, error) {
	file, err := b.dir.stage(key)
	if err != nil {
		return nil, err
	}
	return &writer{staged: file, ctx: ctx, exclusive: opts.IfNotExist}, nil
}

type writer struct {
	*staged
	ctx       context.Context
	exclusive bool
}

func (w *writer) Close() error {
	defer w.discard()
	if err := w.ctx.Err(); err != nil {
		return err
	}
	if err := w.sync(); err != nil {
		return err
	}
	if w.exclusive {
		return w.create()
	}
	return w.overwrite()
}

// ListPaged gives everything in one page unless asked otherwise, since each page costs a whole walk.
func (b bucket) ListPaged(ctx context.Context, opts *driver.ListOptions) (*driver.ListPage, error) {
	if opts.Delimiter != "" && opts.Delimiter != "/" {
		return nil, errors.ErrUnsupported
	}
	objects, err := b.dir.List(ctx, backend.Query{Prefix: opts.Prefix, Shallow: opts.Delimiter != ""})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(objects, func(a, b backend.Object) int { return strings.Compare(a.Key, b.Key) })
	page := &driver.ListPage{}
	for _, o := range objects {
		if o.Key <= string(opts.PageToken) {
			continue
		}
		if n := len(page.Objects); n > 0 && n == opts.PageSize {
			page.NextPageToken = []byte(page.Objects[n-1].Key)
			break
		}
		page.Objects = append(page.Objects, &driver.ListObject{
			Key: o.Key, Size: o.Size, ModTime: o.ModTime, IsDir: strings.HasSuffix(o.Key, "/"),
		})
	}
	return page, nil
}

func (b bucket) Delete(ctx context.Context, key string, _ *driver.DeleteOptions) error {
	if _, err := b.Attributes(ctx, key); err != nil {
		return err
	}
	return b.dir.Delete(ctx, []string{key})
}

func (b bucket) ErrorCode(err error) gcerrors.ErrorCode {
	switch b.dir.Cause(err) {
	case backend.NotFound:
		return gcerrors.NotFound
	case backend.Conflict:
		return gcerrors.FailedPrecondition
	case backend.Denied:
		return gcerrors.PermissionDenied
	default:
		return gcerrors.Unknown
	}
}

func (bucket) Copy(context.Context, string, string, *driver.CopyOptions) error {
	return errors.ErrUnsupported
}

func (bucket) SignedURL(context.Context, string, *driver.SignedURLOptions) (string, error) {
	return "", errors.ErrUnsupported
}

func (bucket) As(any) bool { return false }

func (bucket) ErrorAs(err error, target any) bool { return errors.As(err, target) }

func (bucket) Close() error { return nil }
