package fileview

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
)

// Choice is some partitions, told by their paths. Its functions are called from several goroutines.
type Choice struct {
	Has func(partition string) bool
	// Reaches reports whether a directory may be one of them, or lie above one.
	Reaches func(dir string) bool
	// Roots, unless it is nil, holds directories at or under which all of them are. No other name is listed.
	Roots []string
	// Values is how many values the choice allows for the first directory, or 0 if it does not name them.
	Values int
}

// ListChosen is List for the partitions of a choice, and its views must keep no others.
//
// Commits and the inventory are checked for all of them, wherever they are. So a partition that is not where the
// choice has looked shows as lost files, and before a view tells of those it lists the whole table.
func ListChosen(
	ctx context.Context, st *store.Store, cfg *config.Table, h *history.History, choice *Choice,
) (*Listing, error) {
	objects := func(ctx context.Context) ([]store.Object, error) { return choice.objects(ctx, st) }
	listing, err := list(ctx, cfg, h, h.Inventory, part{choice.Has, objects})
	if err != nil {
		return nil, err
	}
	listing.fallBackOn(func(ctx context.Context) (*Listing, error) { return List(ctx, st, cfg, h, nil) })
	return listing, nil
}

// objects lists one level of directories at a time, and goes into those that the choice reaches.
func (c *Choice) objects(ctx context.Context, st *store.Store) (objects []store.Object, _ error) {
	// Links may lead in a circle, which only a listing of a whole tree notices.
	const deepest = 8
	dirs := c.Roots
	if dirs == nil || slices.ContainsFunc(dirs, isUnlistable) || st.IgnoresCase() {
		dirs = []string{""}
	}
	for level := 0; len(dirs) > 0; level++ {
		files, all, err := listLevel(ctx, st, dirs)
		if err != nil {
			return nil, err
		}
		reached := slices.DeleteFunc(slices.Clone(all), func(dir string) bool { return !c.Reaches(dir) })
		// One pass gives a thousand keys a request, so it pays unless most directories are left out.
		if level == deepest || len(reached) > max(maxSeparateLists, len(all)/10) && !st.IsLocal() {
			files, err = objectsUnder(ctx, st, dirs)
			return withoutMeta(append(objects, files...)), err
		}
		objects, dirs = append(objects, files...), reached
	}
	return withoutMeta(objects), nil
}

func listLevel(ctx context.Context, st *store.Store, dirs []string) ([]store.Object, []string, error) {
	files, below := make([][]store.Object, len(dirs)), make([][]string, len(dirs))
	err := parallel.Each(ctx, len(dirs), func(ctx context.Context, i int) (err error) {
		files[i], below[i], err = st.ListDir(ctx, dirs[i])
		return err
	})
	isMeta := func(dir string) bool { return path.Base(dir) == metaDir }
	return slices.Concat(files...), slices.DeleteFunc(slices.Concat(below...), isMeta), err
}

// isUnlistable reports whether some store would refuse to list a path, which a query may have made of any text.
func isUnlistable(dir string) bool {
	const longestName, longestPath = 255, 700
	return dir != history.CleanPath(dir) || len(dir) > longestPath || dir != strings.ToValidUTF8(dir, "") ||
		strings.ContainsFunc(dir, func(r rune) bool { return r < ' ' || strings.ContainsRune(`\<>|"*?:`, r) }) ||
		slices.ContainsFunc(strings.Split(dir, "/"), func(name string) bool { return len(name) > longestName })
}
