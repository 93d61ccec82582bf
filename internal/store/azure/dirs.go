package azure

import (
	"context"
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"

	"github.com/hudictl/hudictl/internal/store/backend"
)

// errFolder is the answer for a key that names a directory.
var errFolder error = &azcore.ResponseError{ErrorCode: string(bloberror.BlobNotFound)}

// isFolder reports whether a blob stands for a directory, as Data Lake accounts and Hadoop store them.
func isFolder(metadata map[string]*string) bool {
	for name, v := range metadata {
		if strings.EqualFold(name, "hdi_isfolder") && value(v) == "true" {
			return true
		}
	}
	return false
}

// directories is what is known of whether the account has them.
type directories struct{ seen, flat atomic.Bool }

// hasDirs asks the account once, unless a listing has told. One that will not say is taken to have them.
func (d *driver) hasDirs(ctx context.Context) bool {
	if !d.dirs.seen.Load() && !d.dirs.flat.Load() {
		info, err := d.client.GetAccountInfo(sentOnce(ctx), nil)
		if err == nil && !value(info.IsHierarchicalNamespaceEnabled) {
			d.dirs.flat.Store(true)
		} else {
			d.dirs.seen.Store(true)
		}
	}
	return d.dirs.seen.Load()
}

// RemoveEmptyDirs implements backend.Hierarchy. The Blob API deletes a directory only while it is empty, so this is
// safe beside writers.
func (d *driver) RemoveEmptyDirs(ctx context.Context, dir string, keep bool) error {
	if !d.hasDirs(ctx) {
		return nil
	}
	// Without its slash, the prefix also finds the directory itself.
	entries, err := d.List(ctx, backend.Query{Prefix: strings.TrimSuffix(dir, "/")})
	if err != nil {
		return err
	}
	needed := map[string]bool{dir: keep}
	var dirs []string
	for _, entry := range entries {
		switch {
		case !strings.HasPrefix(entry.Key, dir):
		case strings.HasSuffix(entry.Key, "/"):
			dirs = append(dirs, entry.Key)
		default:
			for above := path.Dir(entry.Key); above != "." && above != "/"; above = path.Dir(above) {
				needed[above+"/"] = true
			}
		}
	}
	slices.Sort(dirs)
	for _, empty := range slices.Backward(slices.DeleteFunc(dirs, func(dir string) bool { return needed[dir] })) {
		err := d.Delete(ctx, []string{strings.TrimSuffix(empty, "/")})
		reply, replied := errors.AsType[*azcore.ResponseError](err)
		if filled := replied && reply.StatusCode == http.StatusConflict; err != nil && !filled {
			return err
		}
	}
	return nil
}
