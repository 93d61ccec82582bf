package input

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// isHidden reports whether a name is one that tools leave beside data: _SUCCESS, .DS_Store, Excel's ~$ locks.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") ||
		strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
}

// isToolDir reports whether a directory is one in which nobody keeps data by mistake.
func isToolDir(name string) bool {
	known := []string{"_delta_log", "_temporary", "_spark_metadata", "__MACOSX"}
	return strings.HasPrefix(name, ".") || slices.Contains(known, name)
}

var (
	// copyName is that of an editor's backup, or of a download that is not complete.
	copyName = regexp.MustCompile(`(?i)^#.*#$|~$|\.(bak|backup|orig|old|swp|tmp|part|partial|crdownload)$`)
	// noteName is that of a file about the data.
	noteName = regexp.MustCompile(`(?i)^((readme|licen[sc]e)(\.txt)?|thumbs\.db|desktop\.ini)$|` +
		`\.(md|crc|md5|sha1|sha256)$|_\$folder\$$`)
	// dataName has the extension of a format that is read.
	dataName = regexp.MustCompile(`(?i)\.(csv|tsv|tab|txt|json|jsonl|ndjson|parquet|xlsx|avro|arrows?|feather|gz|zstd?)$`)
)

func marksTable(name string) bool { return strings.HasPrefix(name, ".hoodie") || name == "_delta_log" }

func isNoData(name string) bool {
	return isHidden(name) || copyName.MatchString(name) || noteName.MatchString(name)
}

// looksLikeData reports whether someone may have meant a file to be read that is passed over.
func looksLikeData(dirs []string, name string) bool {
	if slices.ContainsFunc(dirs, isToolDir) || strings.HasPrefix(name, "._") || strings.HasPrefix(name, "~$") {
		return false
	}
	return copyName.MatchString(name) || dataName.MatchString(name) && !noteName.MatchString(name)
}

// selectKeys keeps the data files that the pattern matches, in the order in which they are read.
// It refuses those of a table, which hold old and uncommitted rows too.
func (s *Source) selectKeys(root string, keys []string, pattern string) (selected []string, err error) {
	var tables, passedOver []string
	wanted := strings.Split(pattern, "/")
	asked := strings.ContainsAny(pattern, "*?[") && isNoData(wanted[len(wanted)-1]) // as by *.bak
	for _, key := range keys {
		parts := strings.Split(key, "/")
		if i := slices.IndexFunc(parts, marksTable); i >= 0 && !slices.Contains(tables, path.Join(parts[:i]...)) {
			tables = append(tables, path.Join(parts[:i]...))
		}
		switch dirs, name := parts[:len(parts)-1], parts[len(parts)-1]; {
		case name == "" || !matches(wanted, parts):
		case !slices.ContainsFunc(dirs, isHidden) && (asked || !isNoData(name)):
			selected = append(selected, key)
		case looksLikeData(dirs, name):
			passedOver = append(passedOver, strings.TrimPrefix(strings.TrimSuffix(cmp.Or(root, "."), "/")+"/"+key, "./"))
		}
	}
	for _, dir := range tables {
		inTable := func(key string) bool { return dir == "" || strings.HasPrefix(key, dir+"/") }
		if i := slices.IndexFunc(selected, inTable); i >= 0 {
			return nil, fmt.Errorf("%s belongs to a table, whose files hold old rows too; export the table and write that",
				selected[i])
		}
	}
	s.passedOver = append(s.passedOver, passedOver...)
	slices.SortFunc(selected, func(a, b string) int { return cmp.Or(compareNames(a, b), strings.Compare(a, b)) })
	return selected, nil
}

func (n *notices) warnOfPassedOver(names []string) {
	if len(names) > 0 {
		n.warn("these files are hidden, backups or unfinished, and are passed over: %s; name one to have it read",
			listed(names))
	}
}

// compareNames orders names by their bytes, but runs of digits by their values, so that day10 follows day2.
func compareNames(a, b string) int {
	for a != "" && b != "" {
		restA, restB := afterDigits(a), afterDigits(b)
		order := cmp.Compare(a[0], b[0])
		if len(restA) < len(a) && len(restB) < len(b) {
			x, y := strings.TrimLeft(a[:len(a)-len(restA)], "0"), strings.TrimLeft(b[:len(b)-len(restB)], "0")
			order = cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
		} else {
			restA, restB = a[1:], b[1:]
		}
		if order != 0 {
			return order
		}
		a, b = restA, restB
	}
	return cmp.Compare(len(a), len(b))
}

func afterDigits(name string) string {
	for name != "" && name[0]-'0' <= 9 {
		name = name[1:]
	}
	return name
}
