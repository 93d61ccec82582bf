// Package workbook spells the sheets of an xlsx file as text, a line for each row, so that they are read like CSV.
//
// It reads the XML itself, since libraries tell a cell's type, formula and merging only with its whole sheet in memory.
package workbook

import (
	"archive/zip"
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Book is an open workbook.
type Book struct {
	Sheets []Sheet

	parts     map[string]*zip.File
	since1904 bool
	// stale says that the workbook asks to be calculated when it is opened, as those of libraries do.
	stale   bool
	formats []format // of each style
	shared  sharedStrings
}

// Sheet is one of a workbook's sheets.
type Sheet struct {
	Name   string
	Hidden bool

	part string
}

// Scratch keeps bytes that may not fit in memory.
type Scratch interface {
	io.Writer
	io.ReaderAt
}

// Open reads what the sheets share. Their strings go to text and ends, which must be empty, and outlive the book.
func Open(ctx context.Context, file io.ReaderAt, size int64, text, ends Scratch) (*Book, error) {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return nil, fmt.Errorf("it cannot be read as an xlsx workbook: %w", err)
	}
	b := &Book{parts: map[string]*zip.File{}, shared: sharedStrings{text: text, ends: ends}}
	for _, part := range archive.File {
		b.parts[partKey(part.Name)] = part
	}
	errOther := errors.New("it is a zip archive but no xlsx workbook; unpack it, or save it as xlsx or CSV")
	if b.parts["_rels/.rels"] == nil {
		return nil, errOther
	}
	links, err := b.links(ctx, "")
	if err != nil {
		return nil, err
	}
	main := links["officeDocument"]
	if path.Ext(main) != ".xml" {
		return nil, errOther
	}
	if links, err = b.links(ctx, main); err != nil {
		return nil, err
	}
	if err := b.readSheetList(ctx, main, links); err != nil {
		return nil, err
	}
	if len(b.Sheets) == 0 {
		return nil, errOther
	}
	if err := b.readFormats(ctx, links["styles"]); err != nil {
		return nil, err
	}
	return b, b.readSharedStrings(ctx, links["sharedStrings"])
}

func partKey(name string) string {
	return strings.ToLower(strings.TrimPrefix(strings.ReplaceAll(name, `\`, "/"), "/"))
}

// maxListed bounds each list that is held in memory: links, sheets, formats and styles. Excel allows fewer.
const maxListed = 1 << 17

var errTooMany = fmt.Errorf("it has more than %d sheets or styles", maxListed)

// links returns the parts that one refers to, by their kinds, and by "#" and their ids.
func (b *Book) links(ctx context.Context, from string) (map[string]string, error) {
	dir, name := path.Split(from)
	links := map[string]string{}
	return links, b.walk(ctx, dir+"_rels/"+name+".rels", func(_ *reader, tag xml.StartElement) error {
		if target := attr(tag, "Target"); tag.Name.Local == "Relationship" {
			if !strings.HasPrefix(target, "/") {
				target = path.Join(dir, target)
			}
			links["#"+attr(tag, "Id")], links[path.Base(attr(tag, "Type"))] = target, target
		}
		return checkListed(len(links))
	})
}

func checkListed(n int) error {
	if n > maxListed {
		return errTooMany
	}
	return nil
}

func (b *Book) readSheetList(ctx context.Context, main string, links map[string]string) error {
	return b.walk(ctx, main, func(_ *reader, tag xml.StartElement) error {
		switch tag.Name.Local {
		case "workbookPr":
			b.since1904 = b.since1904 || isTrue(attr(tag, "date1904"))
		case "calcPr":
			b.stale = isTrue(attr(tag, "fullCalcOnLoad"))
		case "sheet":
			hidden := cmp.Or(attr(tag, "state"), "visible") != "visible"
			b.Sheets = append(b.Sheets, Sheet{Name: attr(tag, "name"), Hidden: hidden, part: links["#"+attr(tag, "id")]})
		}
		return checkListed(len(b.Sheets))
	})
}

func isTrue(text string) bool { return text == "1" || text == "true" }

// sharedStrings are the texts that cells name by number. ends has 0 and then where each ends in text, in 8 bytes each.
type sharedStrings struct {
	text, ends Scratch
	count      int64
}

func (b *Book) readSharedStrings(ctx context.Context, part string) error {
	if b.parts[partKey(part)] == nil {
		return nil
	}
	text, ends := bufio.NewWriter(b.shared.text), bufio.NewWriter(b.shared.ends)
	var one []byte
	var end [8]byte
	_, _ = ends.Write(end[:]) // Flush reports the errors
	err := b.walk(ctx, part, func(r *reader, tag xml.StartElement) (err error) {
		if tag.Name.Local != "si" {
			return nil
		}
		one, err = r.appendString(one[:0])
		binary.LittleEndian.PutUint64(end[:], binary.LittleEndian.Uint64(end[:])+uint64(len(one)))
		_, _ = text.Write(one)
		_, _ = ends.Write(end[:])
		b.shared.count++
		return err
	})
	return cmp.Or(err, text.Flush(), ends.Flush())
}

// get returns the string with a number, in the number's memory.
func (s *sharedStrings) get(number []byte) ([]byte, error) {
	i, err := strconv.ParseInt(string(number), 10, 64)
	if err != nil || i < 0 || i >= s.count {
		return nil, damaged(fmt.Errorf("it lacks the string %.20q", number))
	}
	var ends [16]byte
	if n, err := s.ends.ReadAt(ends[:], 8*i); n < len(ends) {
		return nil, err
	}
	start := binary.LittleEndian.Uint64(ends[:])
	size := int(binary.LittleEndian.Uint64(ends[8:]) - start)
	text := slices.Grow(number[:0], size)[:size]
	if n, err := s.text.ReadAt(text, int64(start)); n < size {
		return nil, err
	}
	return text, nil
}
