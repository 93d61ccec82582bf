package local

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// IgnoresCase reports whether the file system finds a name that is given in another case. It creates nothing: it tries
// a name in the table's directory or, while that has none, in the nearest one above.
func (d *Dir) IgnoresCase() bool {
	for dir := d.root; ; dir = filepath.Dir(dir) {
		if ignores, told := ignoresCase(dir); told || dir == filepath.Dir(dir) {
			return ignores
		}
	}
}

func ignoresCase(dir string) (ignores, told bool) {
	if exists(filepath.Join(dir, ".hoodie")) {
		return exists(filepath.Join(dir, ".HOODIE")), true
	}
	entries, _ := os.ReadDir(dir) // one that cannot be read tells nothing
	for _, entry := range entries {
		other := strings.Map(otherCase, entry.Name())
		if !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == other }) {
			return exists(filepath.Join(dir, other)), true
		}
	}
	return false, false
}

// otherCase flips the case of ASCII letters only, since file systems disagree about the others.
func otherCase(r rune) rune {
	if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
		return r ^ ('a' - 'A')
	}
	return r
}
