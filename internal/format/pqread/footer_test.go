package pqread

import "testing"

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
		if err := checkCounts([]byte(c.footer)); (err == nil) != c.sound {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
