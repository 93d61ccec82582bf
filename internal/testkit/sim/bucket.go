package sim

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/store/backend"
	"github.com/hudictl/hudictl/timeline"
)

// object is one stored content. It is never changed, so forks of a world share it.
type object struct {
	key      string
	data     []byte
	modified time.Time
	version  backend.Version

	// instant is set for a file of the active timeline, and name for a data file.
	instant   *timeline.Instant
	name      *filename.Name
	partition string
	// late marks a file that landed after its writer was given up, or after its instant had left the timeline.
	// No protocol can keep a paused process from that, so such a file only has to go away in the end.
	late bool
	// blocks holds a data file's rows, once they have been decoded.
	blocks []block
}

// bucket holds objects in the order of their keys.
type bucket struct {
	objects []*object
	writes  int
}

func (b *bucket) find(key string) (int, bool) {
	return slices.BinarySearchFunc(b.objects, key, func(o *object, key string) int { return strings.Compare(o.key, key) })
}

func (b *bucket) get(key string) *object {
	if i, found := b.find(key); found {
		return b.objects[i]
	}
	return nil
}

func (b *bucket) under(prefix string) []*object {
	start, _ := b.find(prefix)
	end, _ := b.find(prefix + "\xff")
	return b.objects[start:end]
}

func (b *bucket) list(q backend.Query) []backend.Object {
	var listed []backend.Object
	for _, o := range b.under(q.Prefix) {
		dir, _, deeper := strings.Cut(o.key[len(q.Prefix):], "/")
		if !q.Shallow || !deeper {
			listed = append(listed, o.describe())
		} else if key := o.key[:len(q.Prefix)+len(dir)+1]; len(listed) == 0 || listed[len(listed)-1].Key != key {
			listed = append(listed, backend.Object{Key: key})
		}
	}
	return listed
}

func (b *bucket) store(o *object) {
	b.writes++
	o.modified, o.version = time.Now(), backend.Version(strconv.Itoa(b.writes))
	if i, found := b.find(o.key); found {
		b.objects[i] = o
	} else {
		b.objects = slices.Insert(b.objects, i, o)
	}
}

func (b *bucket) remove(key string) {
	if i, found := b.find(key); found {
		b.objects = slices.Delete(b.objects, i, i+1)
	}
}

func (o *object) describe() backend.Object {
	return backend.Object{Key: o.key, Size: int64(len(o.data)), ModTime: o.modified}
}

// newObject tells from a key what the object is to a table of that kind.
func newObject(kind Kind, key string, data []byte) *object {
	o := &object{key: key, data: data}
	dir, base := path.Split(key)
	if dir == timelineDir(kind) {
		if instant, ok := timeline.ParseFileName(base); ok {
			o.instant = &instant
		}
	} else if name, ok := filename.Parse(base); ok && !strings.HasPrefix(key, ".hoodie/") {
		o.name, o.partition = &name, dir
	}
	return o
}

func timelineDir(kind Kind) string {
	if kind.Version < 8 {
		return ".hoodie/"
	}
	return ".hoodie/timeline/"
}

func (o *object) completesWrite() bool {
	return o.instant != nil && o.instant.Action.IsWrite() && !o.instant.Pending()
}
