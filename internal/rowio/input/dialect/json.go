package dialect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/rowio/input/columns"
)

// detectJSON tells JSON Lines from other layouts. Unless the format was given, it refuses rows inside one object.
func (d *Dialect) detectJSON(head []byte, whole bool, h Hints) error {
	d.Format = JSON
	if h.Format == "" && isLines(head[d.Start:], whole) || h.Format == JSONLines && !isArray(head[d.Start:]) {
		d.Format = JSONLines
	}
	if h.Format != "" {
		return nil
	}
	return cmp.Or(d.checkByColumns(head, whole), d.checkWrapper(head, whole, h))
}

func looksLikeJSON(b []byte, extension string) bool {
	b = bytes.TrimSpace(b)
	if len(b) < 2 || extension == JSON || extension == JSONLines {
		return extension == JSON || extension == JSONLines
	}
	second := bytes.TrimSpace(b[1:])[0]
	return b[0] == '{' && strings.IndexByte(`"}'`, second) >= 0 || b[0] == '[' && strings.IndexByte(`{][`, second) >= 0
}

// numberedRows matches the start of {"id":{"0":7,"1":8}}.
var numberedRows = regexp.MustCompile(`^\s*\{\s*"[^"]*":\s*\{\s*"\d+":`)

// checkByColumns refuses a text that is one object of columns, each with numbered rows. It would make one record.
func (d *Dialect) checkByColumns(head []byte, whole bool) error {
	text := bytes.TrimSpace(head[d.Start:])
	if !numberedRows.Match(text) {
		return nil
	}
	if !whole && ValueEnd(text, 0) < 0 {
		return ErrShort
	}
	var table map[string]map[string]json.RawMessage
	byColumns, rows := json.Unmarshal(text, &table) == nil, 0
	for _, column := range table {
		rows = cmp.Or(rows, len(column))
		byColumns = byColumns && rows > 1 && len(column) == rows
	}
	if !byColumns {
		return nil
	}
	return d.errAt(head, d.Start, errors.New(`it holds a table by columns, as pandas writes by default; `+
		`export it with orient="records", or pass --format json if it is one record`))
}

// rowsName is what services call the list that holds their answer.
var rowsName = regexp.MustCompile(`(?i)^(data|rows|records|results?|features|value)$`)

// checkWrapper refuses a text that is one object around a list of records. An order with its items is a record itself.
func (d *Dialect) checkWrapper(head []byte, whole bool, h Hints) error {
	text := bytes.TrimSpace(head[d.Start:])
	if !bytes.HasPrefix(text, []byte("{")) || h.Extension == JSONLines || h.Table != nil && len(h.Table.Fields) > 0 {
		return nil
	}
	if !whole && d.Format == JSON && ValueEnd(text, 0) < 0 {
		return ErrShort
	}
	var members map[string]json.RawMessage
	alone := whole && json.Unmarshal(text, &members) == nil
	for _, name := range slices.Sorted(maps.Keys(members)) {
		var records []struct{}
		likely := alone && (len(members) == 1 || rowsName.MatchString(name))
		if likely && json.Unmarshal(members[name], &records) == nil && len(records) > 1 {
			return d.errAt(head, d.Start, fmt.Errorf("it is one object, whose %q may be the rows; "+
				"take that list out, as jq does, or pass --format json if it is one record", name))
		}
	}
	return nil
}

func isArray(b []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(b), []byte("[")) }

// isLines reports whether no object seems to span lines. A damaged line then costs only itself.
func isLines(b []byte, whole bool) bool {
	if isArray(b) {
		return false
	}
	lines := 0
	for i := 0; i < len(b); {
		end, next := LineEnd(b, i)
		if end == len(b) && !whole {
			return lines > 0
		}
		line := bytes.TrimSpace(b[i:end])
		if bytes.HasPrefix(line, []byte("{")) && ValueEnd(line, 0) < 0 {
			following := bytes.TrimSpace(b[next:])
			if len(following) > 0 && (following[0] != '{' || bytes.HasSuffix(line, []byte("["))) {
				return false
			}
		}
		i, lines = next, lines+min(len(line), 1)
	}
	return true
}

// NextObject steps over the white space, commas and brackets between JSON records.
func NextObject(b []byte, i int) int {
	for i = columns.SkipSpace(b, i); i < len(b) && (b[i] == ',' || b[i] == '[' || b[i] == ']'); {
		i = columns.SkipSpace(b, i+1)
	}
	return i
}

// ValueEnd returns where the JSON record at b[i] ends, going by its braces and quotes alone, or -1 if it does not.
// Anything but an object ends before the next object or line.
func ValueEnd(b []byte, i int) int {
	if i < len(b) && b[i] != '{' {
		if n := bytes.IndexAny(b[i:], "{\r\n"); n >= 0 {
			return i + n
		}
		return -1
	}
	for depth := 0; i < len(b); i++ {
		switch b[i] {
		case '"':
			i = columns.StringEnd(b, i) - 1
			if i < 0 {
				return -1
			}
		case '{':
			depth++
		case '}':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}
