package workbook

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"unicode/utf16"
)

// maxToken bounds a tag or a text. Excel allows 32,767 characters in a cell.
const maxToken = 4 << 20

var errTooLong = fmt.Errorf("a cell has more than %d MiB, which is the limit", maxToken>>20)

// reader reads the XML of one part.
type reader struct {
	ctx     context.Context
	part    io.Reader
	decoder *xml.Decoder
	depth   int
	unread  int // of maxToken
}

func (r *reader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	if r.unread < 0 {
		return 0, errTooLong
	}
	n, err := r.part.Read(p)
	r.unread -= n
	return n, err
}

// next returns the next token, and io.EOF only where no element is open.
func (r *reader) next() (xml.Token, error) {
	r.unread = maxToken
	token, err := r.decoder.RawToken()
	switch token.(type) {
	case xml.StartElement:
		r.depth++
	case xml.EndElement:
		r.depth--
	}
	if _, malformed := errors.AsType[*xml.SyntaxError](err); malformed {
		return nil, damaged(err)
	} else if errors.Is(err, io.EOF) && r.depth != 0 {
		return nil, damaged(errors.New("its XML ends too soon"))
	}
	return token, err
}

func damaged(cause error) error { return fmt.Errorf("the xlsx workbook is damaged: %w", cause) }

func (b *Book) open(name string) (io.ReadCloser, error) {
	part := b.parts[partKey(name)]
	if part == nil {
		return nil, damaged(fmt.Errorf("it lacks its part %q", name))
	}
	return part.Open()
}

// walk visits each opening tag of a part that visit does not read itself.
func (b *Book) walk(ctx context.Context, name string, visit func(*reader, xml.StartElement) error) error {
	part, err := b.open(name)
	if err != nil {
		return err
	}
	defer part.Close()
	r := &reader{ctx: ctx, part: part}
	r.decoder = xml.NewDecoder(r)
	for {
		token, err := r.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if tag, ok := token.(xml.StartElement); ok {
			err = visit(r, tag)
		}
		if err != nil {
			return err
		}
	}
}

// children visits each opening tag, at any depth, in the element that has just opened, unless visit reads it itself.
func (r *reader) children(visit func(xml.StartElement) error) error {
	for depth := r.depth; r.depth >= depth; {
		token, err := r.next()
		if tag, ok := token.(xml.StartElement); ok {
			err = visit(tag)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// appendText appends all text of the element that has just opened.
func (r *reader) appendText(to []byte) ([]byte, error) {
	for depth := r.depth; r.depth >= depth; {
		token, err := r.next()
		if text, ok := token.(xml.CharData); ok {
			to = append(to, text...)
		}
		if err != nil {
			return nil, err
		}
		if len(to) > maxToken {
			return nil, errTooLong
		}
	}
	return to, nil
}

// appendString appends a string that may be in runs of several fonts, and leaves out the reading aids of Japanese.
func (r *reader) appendString(to []byte) ([]byte, error) {
	err := r.children(func(tag xml.StartElement) (err error) {
		switch tag.Name.Local {
		case "t":
			to, err = r.appendText(to)
		case "rPh":
			_, err = r.appendText(nil)
		}
		return err
	})
	return unescape(to), err
}

var escaped = regexp.MustCompile(`(_x[0-9A-Fa-f]{4}_)+`)

// unescape restores the characters that XML cannot hold, such as _x000D_.
func unescape(text []byte) []byte {
	if !escaped.Match(text) {
		return text
	}
	return escaped.ReplaceAllFunc(text, func(run []byte) []byte {
		var units []uint16
		for ; len(run) > 0; run = run[len("_x0000_"):] {
			unit, _ := strconv.ParseUint(string(run[2:6]), 16, 16)
			units = append(units, uint16(unit))
		}
		return []byte(string(utf16.Decode(units)))
	})
}

func attr(tag xml.StartElement, name string) string {
	for _, a := range tag.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}
