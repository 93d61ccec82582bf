package dialect

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/rowio/input/columns"
	"github.com/hudictl/hudictl/internal/rowio/input/literal"
)

// Files that were joined end to end have headers and comments among their records.

var (
	// ErrReordered is not one record's fault, since all that follow it would be read into the wrong columns.
	ErrReordered = errors.New("it is the header again with its columns in another order, as where files were joined; " +
		"give each part as a file of its own, or pass --no-header --skip-rows 1 if it is data")

	errComment = errors.New("it looks like a comment; " +
		"pass --total-rows skip to leave out comments, footnotes and totals, or --total-rows keep if it is data")

	commentStart = regexp.MustCompile(`^#+\s+\D`)
)

// joins holds what tells such a header or comment from a record.
type joins struct {
	// nameSizes has, for each first byte that a name may have in any case, a bit for its length.
	nameSizes [256]uint64
	// In the head, the first column holds only values such as 7, or only such as #fff.
	numbered, hashed bool
}

// noteNames fills nameSizes, but not for a header of one name, which cannot be told from a value.
func (d *Dialect) noteNames() {
	for _, name := range d.Names {
		if name == "" || d.MinCells < 2 {
			continue
		}
		for _, spelled := range []string{name, strings.ToLower(name), strings.ToUpper(name)} {
			d.nameSizes[spelled[0]] |= 1 << (len(spelled) % 64)
		}
		d.nameSizes["\ufeff"[0]] = ^uint64(0)
	}
}

func (d *Dialect) noteFirstColumn(rows []row) {
	var looks [3]int
	hashes := 0
	for _, r := range rows {
		if !r.comment {
			looks[lookOf(r.cells[0])]++
		} else if !commentStart.Match(r.cells[0].Text) {
			hashes++
		}
	}
	d.numbered, d.hashed = looks[words] == 0 && looks[value] > hashes, hashes > looks[words]+looks[value]
}

// MayBeName reports whether a trimmed value may be one of the header's names. One look-up rules out nearly every other.
func (d *Dialect) MayBeName(text []byte) bool { return d.nameSizes[text[0]]>>(len(text)%64)&1 != 0 }

// repeatsHeader reports whether a row has the header's names, in any case, and whether they are in another order.
func (d *Dialect) repeatsHeader(cells []Cell) (repeats, reordered bool) {
	if len(cells) < d.MinCells || len(cells) > len(d.Names) {
		return false, false
	}
	for _, c := range cells {
		if text := bytes.TrimSpace(c.Text); len(text) > 0 && !d.MayBeName(text) {
			return false, false
		}
	}
	found, names := make([]string, len(d.Names)), make([]string, len(d.Names))
	for i, name := range d.Names {
		names[i] = strings.ToLower(name)
		if i < len(cells) {
			found[i] = strings.ToLower(string(unmarked(cells[i].Text)))
		}
	}
	reordered = !slices.Equal(found, names)
	slices.Sort(found)
	slices.Sort(names)
	repeats = slices.Equal(found, names) && slices.ContainsFunc(cells, isFilled)
	return repeats, repeats && reordered
}

// unmarked returns a name without its outer spaces, and without the byte order mark of a file that was appended.
func unmarked(name []byte) []byte {
	name, marked := bytes.CutPrefix(name, []byte("\ufeff"))
	if marked {
		name = bytes.Trim(name, `"`)
	}
	return bytes.TrimSpace(name)
}

// isLateComment reports whether a line among the records begins with # and is unlike them. "# of users,5" is a record.
func (d *Dialect) isLateComment(line []byte, cells []Cell) bool {
	if len(line) == 0 || line[0] != '#' || d.Sheet || d.escapesAll() ||
		literal.IsNull(cells[0].Text) || bytes.ContainsAny(line, "\r\n") {
		return false
	}
	prose := len(cells) > 1 && cells[1].Form == columns.Bare && bytes.HasPrefix(cells[1].Text, []byte(" "))
	if commentStart.Match(cells[0].Text) {
		return d.numbered || prose || row{cells: cells}.count(value) == 0
	}
	return d.numbered || prose && !d.hashed
}
