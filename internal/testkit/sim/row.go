package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Keys below firstAppended are upserted and deleted. Each of the others is inserted once.
const (
	columns       = "key:long,part:long,value:long,rank:long"
	deletedColumn = "_hoodie_is_deleted"
	firstAppended = 100
)

// A row's key and value tell all its other columns. The value of a write's row is its serial in hundreds, the row's
// place in the write, and these marks in the tens.
const (
	// movedMark puts the row in the partition that is not its key's usual one.
	movedMark = 1
	// widenedMark gives the row a column that the table was made without.
	widenedMark = 2
)

// lastSerial is above all others, and has the highest rank.
const lastSerial = 9_999

func hasMark(value, mark int64) bool { return value < firstRecord && (value%100/10)&mark != 0 }

func partOf(key, value int64) int64 {
	if hasMark(value, movedMark) {
		key++
	}
	return key % 2
}

// rankOf is the ordering value. Writes have few, so that they lose, tie and win. A stream's records only rise.
func rankOf(value int64) int64 {
	if value >= firstRecord {
		return value
	}
	return 1 + value/100%4
}

// fields holds the columns of a row that are not null.
type fields map[string]int64

func fieldsOf(key, value int64) fields {
	f := fields{"key": key, "part": partOf(key, value), "value": value, "rank": rankOf(value)}
	if hasMark(value, widenedMark) {
		f[fmt.Sprint("added", value/100%3)] = value
	}
	return f
}

func line(key, value int64) string {
	text, _ := json.Marshal(fieldsOf(key, value)) // numbers cannot fail
	return string(text) + "\n"
}

// isOwnColumn leaves out Hudi's meta columns, and the _op of a change.
func isOwnColumn(name string) bool { return !strings.HasPrefix(name, "_") }

func fieldsAt(names []string, columns []arrow.Array, row int) fields {
	f := fields{}
	for i, column := range columns {
		if longs, ok := column.(*array.Int64); ok && longs.IsValid(row) {
			f[names[i]] = longs.Value(row)
		}
	}
	return f
}

var errAltered = errors.New("a row is not as it was written")

func (f fields) checkWhole() error {
	if want := fieldsOf(f["key"], f["value"]); !maps.Equal(f, want) {
		return fmt.Errorf("%w: it has %v and not %v", errAltered, f, want)
	}
	return nil
}
