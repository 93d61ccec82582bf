package columns

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/input/literal"
)

// addEmbedded adds a nested value that stands inside text: as JSON, as an array of PostgreSQL, or as a cast says.
func (c *column) addEmbedded(b []byte) (err error) {
	if b[0] != '[' && b[0] != '{' {
		return c.fail(fmt.Errorf("%s is not the JSON of a %s", Excerpt(b), c.Type))
	}
	add, text := c.addJSON, bytes.Clone(b)
	if printer := c.cast.printer; printer != "" {
		if text, err = literal.PrintedToJSON(b, printer); err != nil {
			return c.refuse(b, err)
		}
	} else if b[0] == '{' && c.kind == schema.List {
		add = c.addArray
	}
	end, err := add(text, 0)
	if err == nil && end < len(text) {
		err = syntaxError(text, end, "the end of the value")
	}
	readAsJSON := c.cast.printer == "" && (text[0] == '[' || c.kind != schema.List)
	if err != nil && readAsJSON && !json.Valid(text) && !errors.Is(err, ErrRevise) {
		return c.fail(fmt.Errorf("%s is not JSON; %s reads it as DuckDB writes it, and %s as pandas does", Excerpt(text),
			c.formatFlag(literal.DuckDB), c.formatFlag(literal.Python)))
	}
	if _, named := errors.AsType[*Error](err); err != nil && !named {
		return c.fail(err)
	}
	return err
}

var errArray = errors.New("it is neither a JSON array nor a well-formed array of PostgreSQL")

// addArray adds a list that opens at b[i] as PostgreSQL writes it, {1,"a \"b\"",NULL}, and returns where it ends.
func (c *column) addArray(b []byte, i int) (_ int, err error) {
	i, done := firstItem(b, i, '}')
	for !done {
		if err := c.countElement(); err != nil {
			return i, err
		}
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
