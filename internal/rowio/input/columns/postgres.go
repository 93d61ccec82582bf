package columns

import (
	"bytes"
	"errors"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/input/literal"
)

var errArray = errors.New("it is neither a JSON array nor a well-formed array of PostgreSQL")

// addArray adds a list that opens at b[i] as PostgreSQL writes it, {1,"a \"b\"",NULL}, and returns where it ends.
func (c *column) addArray(b []byte, i int) (_ int, err error) {
	i, done := firstItem(b, i, '}')
	for !done {
		if i, err = c.kids[0].addElement(b, SkipSpace(b, i)); err != nil {
			return i, err
		}
		i = SkipSpace(b, i)
		if i == len(b) || b[i] != ',' && b[i] != '}' {
			return i, errArray
		}
		i, done = i+1, b[i] == '}'
	}
	c.endElements()
	return i, nil
}

func (c *column) addElement(b []byte, i int) (int, error) {
	switch {
	case i == len(b):
		return i, errArray
	case b[i] == '{' && c.kind == schema.List:
		return c.addArray(b, i)
	case b[i] == '"':
		var text []byte
		for i++; i < len(b) && b[i] != '"'; i++ {
			if b[i] == '\\' && i+1 < len(b) {
				i++
			}
			text = append(text, b[i])
		}
		if i == len(b) {
			return i, errArray
		}
		return i + 1, c.addText(text, Quoted)
	}
	end := i + bytes.IndexAny(b[i:], `,{}"\`)
	if end <= i {
		return i, errArray
	}
	// PostgreSQL quotes an element that has ASCII's white space, but no other.
	text := bytes.TrimRight(b[i:end], " \t\r\n")
	if bytes.EqualFold(text, []byte("null")) {
		return end, c.addNull()
	}
	if isNumber(c.kind) && new(literal.Number).Scan(text, '.') {
		return end, c.addText(text, Native)
	}
	return end, c.addText(text, Quoted)
}
