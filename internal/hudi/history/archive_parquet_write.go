package history

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

const (
	// This many files of one level are merged into one of the next, while each is at most mergeBytes.
	mergeFiles = 10
	mergeBytes = 32 << 20
	// keptManifests is how many snapshots of the archive stay for readers that are under way.
	keptManifests = 3
)

// archiveName is what the name of a Parquet file of the archive says.
type archiveName struct {
	first, last timeline.Time
	level       int
}

func (n archiveName) String() string {
	return fmt.Sprintf("%s_%s_%d.parquet", n.first, n.last, n.level)
}

func parseArchiveName(key string) (archiveName, bool) {
	stem, isParquet := strings.CutSuffix(path.Base(key), ".parquet")
	parts := strings.Split(stem, "_")
	if !isParquet || len(parts) != 3 {
		return archiveName{}, false
	}
	level, err := strconv.Atoi(parts[2])
	return archiveName{timeline.Time(parts[0]), timeline.Time(parts[1]), level}, err == nil
}

// add stores a file, then a manifest, then the number of that. Only one process can create the next manifest.
func (a parquetArchive) add(ctx context.Context, batch []instantFiles) error {
	_, pointer, err := a.store.GetVersioned(ctx, a.dir+versionFile)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	current, err := a.version(ctx)
	if err != nil {
		return err
	}
	live, err := a.manifest(ctx, current)
	if err != nil {
		return err
	}
	listed, _, err := a.store.ListDir(ctx, a.dir)
	if err != nil {
		return err
	}
	file, err := a.write(ctx, archiveName{batch[0].Time, batch[len(batch)-1].Time, 0}, func(add addRow) (err error) {
		for _, i := range batch {
			err = cmp.Or(err, add([][]byte{[]byte(i.Time), []byte(i.Completed), []byte(i.Action), i.record, i.plan}))
		}
		return err
	})
	if err != nil {
		return err
	}
	if live, err = a.merge(ctx, append(live, file)); err != nil {
		return err
	}
	// A manifest that never came into force is passed over.
	next := max(current, highestManifest(listed)) + 1
	if err := a.putManifest(ctx, next, live); err != nil {
		return err
	}
	_, err = a.store.CreateOrSwap(ctx, a.dir+versionFile, pointer, []byte(strconv.Itoa(next)))
	if err != nil {
		return err
	}
	return a.prune(ctx, listed, next, live)
}

func (a parquetArchive) putManifest(ctx context.Context, version int, live []store.Object) error {
	var manifest archiveManifest
	for _, file := range live {
		manifest.Files = append(manifest.Files, manifestEntry{path.Base(file.Key), file.Size})
	}
	data, err := json.Marshal(manifest)
	if err == nil {
		_, err = a.store.Create(ctx, a.manifestKey(version), data)
	}
	return err
}

// merge returns the live files with each full level merged into the next.
func (a parquetArchive) merge(ctx context.Context, live []store.Object) ([]store.Object, error) {
	for level := 0; ; level++ {
		var parts, rest []store.Object
		merged := archiveName{level: level + 1}
		for _, file := range live {
			name, ok := parseArchiveName(file.Key)
			if !ok || name.level != level || len(parts) == mergeFiles || file.Size > mergeBytes {
				rest = append(rest, file)
				continue
			}
			parts = append(parts, file)
			merged.first, merged.last = min(cmp.Or(merged.first, name.first), name.first), max(merged.last, name.last)
		}
		if len(parts) < mergeFiles {
			return live, nil
		}
		file, err := a.write(ctx, merged, func(add addRow) (err error) {
			for _, part := range parts {
				err = cmp.Or(err, a.eachRow(ctx, part, archiveColumns, add))
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		live = append(rest, file) //nolint:gocritic // rest is not used again
	}
}

// prune deletes old manifests, and the files that no kept one names. It spares a file that a later one may yet name.
func (a parquetArchive) prune(ctx context.Context, listed []store.Object, version int, live []store.Object) error {
	kept, newest := map[string]bool{}, timeline.Time("")
	for _, file := range live {
		name, _ := parseArchiveName(file.Key)
		kept[file.Key], newest = true, max(newest, name.last)
	}
	var manifests, unlisted []string
	for _, file := range listed {
		if name, ok := parseArchiveName(file.Key); ok && !kept[file.Key] && name.last < newest {
			unlisted = append(unlisted, file.Key)
		} else if number := manifestNumber(file); number > 0 && number <= version-keptManifests {
			manifests = append(manifests, file.Key)
		}
	}
	for older := version - 1; older > max(0, version-keptManifests) && len(unlisted) > 0; older-- {
		files, err := a.manifest(ctx, older)
		if err != nil {
			break // a manifest that cannot be read serves no reader
		}
		unlisted = slices.DeleteFunc(unlisted, func(key string) bool {
			return slices.ContainsFunc(files, func(file store.Object) bool { return file.Key == key })
		})
	}
	return a.store.Delete(ctx, slices.Concat(manifests, unlisted)...)
}
