package local

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/store/backend"
)

// List implements backend.Driver. It reads each directory once and holds one open at a time.
// What vanishes meanwhile is left out; what cannot be read is an error.
func (d *Dir) List(ctx context.Context, q backend.Query) ([]backend.Object, error) {
	dir := q.Prefix[:strings.LastIndexByte(q.Prefix, '/')+1]
	path, err := d.path(strings.TrimSuffix(dir, "/"))
	if err != nil {
		return nil, err
	}
	w := walk{Query: q}
	if err := w.visit(ctx, dir, path); err != nil {
		return nil, err
	}
	return w.found, nil
}

type walk struct {
	backend.Query
	above []string // the paths being visited, outermost first
	found []backend.Object
}

func (w *walk) visit(ctx context.Context, dir, path string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	entries, err := os.ReadDir(path)
	if err != nil && !isAbsent(err) {
		return err
	}
	backend.Advance(ctx)
	w.above = append(w.above, path)
	defer func() { w.above = w.above[:len(w.above)-1] }()
	for _, entry := range entries {
		key := dir + entry.Name()
		if !strings.HasPrefix(key, w.Prefix) || key == tempDir {
			continue
		}
		if err := w.add(ctx, key, filepath.Join(path, entry.Name()), entry); err != nil && !isAbsent(err) {
			return err
		}
	}
	return nil
}

// add follows symbolic links, as Hadoop does, unless they lead in a circle.
func (w *walk) add(ctx context.Context, key, path string, entry fs.DirEntry) error {
	if entry.Type()&fs.ModeSymlink != 0 {
		info, err := os.Stat(path)
		if err != nil || info.IsDir() && w.isVisiting(info) {
			return err
		}
		entry = fs.FileInfoToDirEntry(info)
	}
	object := backend.Object{Key: key}
	switch {
	case entry.IsDir() && !w.Shallow:
		return w.visit(ctx, key+"/", path)
	case entry.IsDir():
		object.Key += "/"
	case isChecksum(entry.Name()):
		return nil
	case !w.NamesOnly:
		info, err := entry.Info()
		if err != nil {
			return err
		}
		object.Size, object.ModTime = info.Size(), info.ModTime()
	}
	w.found = append(w.found, object)
	return nil
}

func (w *walk) isVisiting(dir fs.FileInfo) bool {
	return slices.ContainsFunc(w.above, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && os.SameFile(info, dir)
	})
}
