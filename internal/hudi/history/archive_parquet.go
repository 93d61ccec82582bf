package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/pqread"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// parquetArchive is the archive of table versions 8 and 9: Parquet files with a row for each completed instant,
// of which a manifest names the live ones.
type parquetArchive struct {
	store *store.Store
	dir   string
}

type archiveManifest struct {
	Files []manifestEntry `json:"files"`
}

type manifestEntry struct {
	Name string `json:"fileName"`
	Size int64  `json:"fileLen"`
}

const (
	versionFile    = "_version_"
	manifestPrefix = "manifest_"
)

func (a parquetArchive) manifestKey(version int) string {
	return a.dir + manifestPrefix + strconv.Itoa(version)
}

func (a parquetArchive) files(ctx context.Context) ([]store.Object, error) {
	version, err := a.version(ctx)
	if err != nil {
		return nil, err
	}
	return a.manifest(ctx, version)
}

func (a parquetArchive) manifest(ctx context.Context, version int) ([]store.Object, error) {
	if version == 0 {
		return nil, nil
	}
	key := a.manifestKey(version)
	data, err := a.store.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	var manifest archiveManifest
	if err := json.Unmarshal(data, &manifest); err != nil {
		return nil, fault.Damaged(key, err)
	}
	objects := make([]store.Object, len(manifest.Files))
	for i, file := range manifest.Files {
		objects[i] = store.Object{Key: a.dir + path.Base(file.Name), Size: file.Size}
	}
	slices.SortFunc(objects, func(a, b store.Object) int { return strings.Compare(a.Key, b.Key) })
	return objects, nil
}

// version returns the number of the manifest in force, or 0 if nothing has been archived.
func (a parquetArchive) version(ctx context.Context) (int, error) {
	data, err := a.store.Get(ctx, a.dir+versionFile)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return 0, err
	}
	if version, err := strconv.Atoi(strings.TrimSpace(string(data))); err == nil {
		return version, nil
	}
	// Hudi deletes that file in order to replace it.
	objects, _, err := a.store.ListDir(ctx, a.dir)
	return highestManifest(objects), err
}

func highestManifest(objects []store.Object) (highest int) {
	for _, object := range objects {
		highest = max(highest, manifestNumber(object))
	}
	return highest
}

// manifestNumber returns 0 for any other file.
func manifestNumber(object store.Object) int {
	digits, ok := strings.CutPrefix(path.Base(object.Key), manifestPrefix)
	if number, err := strconv.Atoi(digits); ok && err == nil {
		return number
	}
	return 0
}

// instantOf takes a row that begins with the first three of archiveColumns.
func instantOf(row [][]byte) timeline.Instant {
	at, completed, action := timeline.Time(row[0]), timeline.Time(row[1]), timeline.Action(row[2])
	return timeline.Instant{Time: at, Completed: completed, Action: action, State: timeline.Completed}
}

func (a parquetArchive) instants(ctx context.Context, file store.Object) ([]timeline.Instant, error) {
	var instants []timeline.Instant
	err := a.eachRow(ctx, file, archiveColumns[:archiveTexts], func(row [][]byte) error {
		instants = append(instants, instantOf(row))
		return nil
	})
	return instants, err
}

func (a parquetArchive) eachWrite(
	ctx context.Context, file store.Object, from timeline.Time, visit visitWrite,
) (older bool, err error) {
	err = a.eachRow(ctx, file, archiveColumns[:archiveTexts+1], func(row [][]byte) error {
		write, record, commit := instantOf(row), row[archiveTexts], new(timeline.Commit)
		if !write.Action.IsWrite() || write.Time < from {
			older = older || write.Action.IsWrite()
			return nil
		}
		// Hudi archives an empty file as a null.
		if err := timeline.Decode(record, commit); err != nil && len(record) > 0 {
			return fault.Damaged(file.Key, fmt.Errorf("the record of instant %s: %w", write.Time, err))
		}
		visit(write, commit)
		return nil
	})
	return older, err
}

// eachRow visits the values of columns of text or bytes. A null is empty.
func (a parquetArchive) eachRow(ctx context.Context, f store.Object, names []string, visit func([][]byte) error) error {
	reader, err := a.store.NewReader(ctx, f.Key, f.Size)
	if err != nil {
		return err
	}
	file, err := pqread.Open(pqread.Source{ReaderAt: reader, Name: f.Key, Size: f.Size, Remote: !a.store.IsLocal()})
	if err != nil {
		return err
	}
	fields := make([]int, len(names))
	for i, name := range names {
		fields[i] = slices.Index(file.Names(), name)
		if fields[i] < 0 {
			return fault.Damaged(f.Key, fmt.Errorf("it lacks the column %s", name))
		}
	}
	const batchRows = 64
	for columns, err := range file.Batches(fields, batchRows) {
		if err != nil {
			return err
		}
		for i := range columns[0].Len() {
			row := make([][]byte, len(columns))
			for c, column := range columns {
				text, ok := column.(array.BinaryLike)
				if !ok {
					return fault.Damaged(f.Key, fmt.Errorf("its column %s has the type %s", names[c], column.DataType()))
				}
				row[c] = text.ValueBytes()[text.ValueOffset64(i):][:text.ValueLen(i)]
			}
			if err := visit(row); err != nil {
				return err
			}
		}
	}
	return nil
}
