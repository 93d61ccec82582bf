package local

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"gocloud.dev/blob/driver"
	"gocloud.dev/gcerrors"

	"github.com/hudictl/hudictl/internal/store/backend"
)

// bucket is the gocloud driver through which a Dir reads and writes files. Dir lists and deletes them by itself.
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

func (b bucket) NewRangeReader(
	_ context.Context, key string, offset, length int64, _ *driver.ReaderOptions,
) (driver.Reader, error) {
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

func (b bucket) NewTypedWriter(ctx context.Context, key, _ string, _ *driver.WriterOptions) (driver.Writer, error) {
	file, err := b.dir.stage(key)
	if err != nil {
		return nil, err
	}
	return &writer{staged: file, ctx: ctx}, nil
}

type writer struct {
	*staged
	ctx context.Context
}

func (w *writer) Close() error {
	defer w.discard()
	if err := w.ctx.Err(); err != nil {
		return err
	}
	if err := w.sync(); err != nil {
		return err
	}
	return w.overwrite()
}

// ErrorCode has nothing to tell, since errors are sorted by Dir.Cause.
func (bucket) ErrorCode(error) gcerrors.ErrorCode { return gcerrors.Unknown }

func (bucket) ListPaged(context.Context, *driver.ListOptions) (*driver.ListPage, error) {
	return nil, errors.ErrUnsupported
}

func (bucket) Delete(context.Context, string, *driver.DeleteOptions) error {
	return errors.ErrUnsupported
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
