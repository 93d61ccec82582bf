package repair

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/health/doctor"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// copiesDir has a directory of copies for each repair. Only people delete them.
const copiesDir = snapshot.Dir + "repairs/"

const (
	copiesAtOnce = 8
	copyBuffer   = 4 << 20
)

// copies is the directory of one repair.
type copies struct {
	store *store.Store
	dir   string
	// kept holds each object that has been copied, as it was then.
	kept map[string]store.Object
}

func newCopies(client *txn.Client) *copies {
	dir := copiesDir + string(timeline.TimeOf(client.Now().UTC())) + "/"
	return &copies{store: client.Store, dir: dir, kept: map[string]store.Object{}}
}

func oldObjects(p *doctor.Problem) (objects []store.Object) {
	for _, change := range slices.Concat(p.Fix.Stages...) {
		if change.Old != nil {
			objects = append(objects, *change.Old)
		}
	}
	return objects
}

// keep copies all that the fixes replace or remove.
func (c *copies) keep(ctx context.Context, problems []*doctor.Problem) error {
	var mutex sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(copiesAtOnce)
	for _, p := range problems {
		for _, object := range oldObjects(p) {
			group.Go(func() error {
				err := c.copy(ctx, object)
				if err == nil {
					mutex.Lock()
					defer mutex.Unlock()
					c.kept[object.Key] = object
				} else if !errors.Is(err, store.ErrNotFound) {
					return fmt.Errorf("keep a copy of %s, without which nothing is repaired: %w", object.Key, err)
				}
				return nil
			})
		}
	}
	return group.Wait()
}

func (c *copies) copy(ctx context.Context, object store.Object) error {
	from, err := c.store.NewReader(ctx, object.Key, object.Size)
	if err != nil {
		return err
	}
	to, err := c.store.NewWriter(ctx, c.dir+object.Key)
	if err != nil {
		return err
	}
	defer to.Abort()
	buffer := make([]byte, min(object.Size+1, copyBuffer))
	if _, err := io.CopyBuffer(to, io.NewSectionReader(from, 0, object.Size), buffer); err != nil {
		return err
	}
	return to.Commit()
}

// cover reports whether each object of a fix is as it was when it was copied.
func (c *copies) cover(p *doctor.Problem) bool {
	return !slices.ContainsFunc(oldObjects(p), func(now store.Object) bool {
		then, kept := c.kept[now.Key]
		return !kept || then.Size != now.Size || !then.ModTime.Equal(now.ModTime)
	})
}

// checkSetAside tells instants that an earlier repair took off the timeline from mistyped ones.
func (c *copies) checkSetAside(ctx context.Context, instants []timeline.Time) error {
	keys, err := c.store.Keys(ctx, copiesDir)
	if err != nil {
		return err
	}
	for _, at := range instants {
		if !slices.ContainsFunc(keys, func(key string) bool {
			instant, ok := timeline.ParseFileName(path.Base(key))
			return ok && instant.Time == at && !strings.Contains(key, markerRoot)
		}) {
			return fault.Usage.New("no_such_instant", "the table has no instant %s: `hudictl timeline` lists them", at)
		}
	}
	return nil
}
