package pqread

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestAFootersCountsMustBeBorneOut(t *testing.T) {
	// The schema is a root and one field. The root's number of children follows.
	const root, field = "\x29\x2c\x55", "\x00\x00"
	for name, c := range map[string]struct {
		footer string
		sound  bool
	}{
		"plain":                        {root + "\x02" + field + "\x00", true},
		"an empty list without a type": {root + "\x02" + field + "\x39\x00\x00", true},
		"a million children":           {root + "\x80\x89\x7a" + field + "\x00", false},
		"a list that is cut short":     {root + "\x02" + field + "\x39\xfc\x80\x89\x7a\x00", false},
	} {
		if _, _, err := screenFooter([]byte(c.footer)); (err == nil) != c.sound {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAnUnknownLogicalTypeIsFound(t *testing.T) {
	for id := range byte(24) {
		// The schema has one element, whose field 10 holds an empty struct with that id.
		_, _, err := screenFooter([]byte("\x29\x1c\xac\x0c" + string(2*id) + "\x00\x00\x00\x00"))
		var want error
		if id == 0 || id == 9 || id > 18 {
			want = errNewerType
		}
		if !errors.Is(err, want) {
			t.Errorf("type %d: got %v, want %v", id, err, want)
		}
	}
}

func TestDamageUnwrapsToItsCause(t *testing.T) {
	_, err := Open(Source{ReaderAt: strings.NewReader("no Parquet file"), Name: "it", Size: 15})
	const want = "it does not end as a Parquet file does"
	if cause := errors.Unwrap(errors.Unwrap(err)); fmt.Sprint(cause) != want || err.Error() != "it is damaged: "+want {
		t.Errorf("%v has the cause %v", err, cause)
	}
}
