package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/input/dialect"
	"github.com/hudictl/hudictl/internal/rowio/input/workbook"
)

// allSheets is the value of Options.Sheet for all that hold the table. No sheet can have it as its name.
const allSheets = "*"

// convertSheets spells the sheets of a workbook that hold the table as text. Those of all workbooks share one spool.
func (s *Source) convertSheets(ctx context.Context, f *file, c Content, table *schema.Schema) error {
	size, err := sizeOf(f, c)
	if err != nil {
		return err
	}
	text, ends := &spool{tempDir: s.TempDir}, &spool{tempDir: s.TempDir}
	defer text.Close()
	defer ends.Close()
	book, err := workbook.Open(ctx, c, size, text, ends)
	if err != nil {
		return err
	}
	sheets, err := s.chooseSheets(ctx, f.name, book, table)
	if err != nil {
		return err
	}
	if s.sheets == nil {
		s.sheets = &spool{tempDir: s.TempDir}
		s.closers = append(s.closers, s.sheets)
	}
	var texts []*file
	for _, sheet := range sheets {
		start := s.sheets.size
		width, err := book.Write(ctx, sheet, workbook.Text{Nulls: s.Nulls}, s.sheets)
		if err != nil {
			return err
		}
		one := &file{name: f.name, size: s.sheets.size - start, implied: f.implied, sheetWidth: max(width, 1)}
		one.open = func(context.Context) (Content, error) {
			return lent{io.NewSectionReader(s.sheets, start, one.size)}, nil
		}
		if len(sheets) > 1 {
			one.name = fmt.Sprintf("%s, sheet %q", f.name, sheet.Name)
		}
		texts = append(texts, one)
	}
	f.sheets, f.info.Sheet = texts, strings.Join(sheetNames("%s", sheets), ", ")
	return nil
}

// sheetNames spells the name of each sheet by a format.
func sheetNames(format string, sheets []workbook.Sheet) (names []string) {
	for _, sheet := range sheets {
		names = append(names, fmt.Sprintf(format, sheet.Name))
	}
	return names
}

func quotedNames(sheets []workbook.Sheet) string { return listed(sheetNames("%q", sheets)) }

// chooseSheets takes the user's sheet, or else the one that holds the table. It refuses if another holds it too.
func (s *Source) chooseSheets(
	ctx context.Context, file string, book *workbook.Book, table *schema.Schema,
) ([]workbook.Sheet, error) {
	if s.Sheet != "" && s.Sheet != allSheets {
		named := func(sheet workbook.Sheet) bool { return strings.EqualFold(sheet.Name, s.Sheet) }
		if i := slices.IndexFunc(book.Sheets, named); i >= 0 {
			return book.Sheets[i : i+1], nil
		}
		if n, err := strconv.Atoi(s.Sheet); err == nil && n >= 1 && n <= len(book.Sheets) {
			return book.Sheets[n-1 : n], nil
		}
		return nil, fault.Usage.New("no_such_sheet", "%s has no sheet %q; its sheets are %s",
			file, s.Sheet, quotedNames(book.Sheets))
	}
	if len(book.Sheets) == 1 {
		return book.Sheets, nil
	}
	heads := make([]sheetHead, len(book.Sheets))
	best := &heads[0]
	for i, sheet := range book.Sheets {
		var err error
		if heads[i], err = s.readSheetHead(ctx, book, sheet, table); err != nil {
			return nil, err
		}
		if heads[i].rank > best.rank {
			best = &heads[i]
		}
	}
	var same, others []workbook.Sheet
	for i := range heads {
		switch h := &heads[i]; {
		case h == best || h.continues(best):
			same = append(same, h.Sheet)
		case h.rank == best.rank && h.cells > best.cells:
			return nil, fmt.Errorf("its sheets %q and %q may each be the table; name one with --sheet", best.Name, h.Name)
		case h.rank > 0:
			others = append(others, h.Sheet)
		}
	}
	if len(same) > 1 && s.Sheet == "" {
		return nil, fmt.Errorf("its sheets %s hold the same table; read them all with --sheet '*', or name one with --sheet",
			quotedNames(same))
	}
	if len(others) > 0 {
		s.warn("%s: only %s is read, and not %s, whose columns are others; --sheet names another",
			file, quotedNames(same), quotedNames(others))
	}
	return same, nil
}

// sheetHead is what the first rows of a sheet show.
type sheetHead struct {
	workbook.Sheet
	// rank is how likely it is the table: 0 if hidden or empty, 1 with one column, 2 with more, 3 if they have
	// records, and 4 if most are the table's.
	rank    int
	names   []string // or none, unless it surely has a header
	width   int
	cells   int
	records bool
	known   bool // most of its names are the table's
}

func (s *Source) readSheetHead(
	ctx context.Context, book *workbook.Book, sheet workbook.Sheet, table *schema.Schema,
) (sheetHead, error) {
	var text limitedBuffer
	width, err := book.Write(ctx, sheet, workbook.Text{Rows: 200}, &text)
	if width == 0 || err != nil && !errors.Is(err, errEnough) {
		return sheetHead{Sheet: sheet}, err
	}
	head, hints := text.Bytes(), s.hints("", table)
	hints.SheetWidth, hints.UnitRow = width, dialect.Keep
	h := sheetHead{Sheet: sheet, width: width, records: true}
	h.cells = bytes.Count(head, []byte(",")) + bytes.Count(head, []byte("\n"))
	// A head that is refused is refused again if its sheet is read.
	if d, err := dialect.Detect(head, true, hints); err == nil {
		h.records = d.HasRows(head[d.Start:])
		if d.HasHeader {
			h.names = slices.DeleteFunc(d.Names, func(name string) bool { return name == "" })
		}
	}
	if table != nil {
		index := schema.NewIndex(table.Fields)
		h.known = 2*countFunc(h.names, func(name string) bool { _, ok := index.Find(name); return ok }) > len(h.names)
	}
	switch {
	case sheet.Hidden:
	case h.known && h.records:
		h.rank = 4
	case width > 1 && h.records:
		h.rank = 3
	default:
		h.rank = min(width, 2)
	}
	return h, nil
}

// continues reports whether a sheet has more records of first's table: under most of its names, or else as wide.
func (h *sheetHead) continues(first *sheetHead) bool {
	if h.names == nil || first.names == nil {
		return h.records && h.width == first.width
	}
	shared := countFunc(h.names, func(name string) bool {
		return slices.ContainsFunc(first.names, func(other string) bool { return strings.EqualFold(name, other) })
	})
	bothKnown := h.known && first.known && 2*len(h.names) > len(first.names)
	return h.records && (bothKnown || 2*shared > max(len(h.names), len(first.names)))
}

func countFunc(names []string, counts func(string) bool) (n int) {
	for _, name := range names {
		if counts(name) {
			n++
		}
	}
	return n
}

// limitedBuffer holds enough of a sheet to tell its header.
type limitedBuffer struct{ bytes.Buffer }

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if b.Len() > 4<<20 {
		return 0, errEnough
	}
	return b.Buffer.Write(p)
}
