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
func (s *Source) convertSheets(ctx context.Context, f *file, c content, table *schema.Schema) error {
	size, err := sizeOf(f, c)
	if err != nil {
		return err
	}
	text, ends := s.newScratch(), s.newScratch()
	defer text.Close()
	defer ends.Close()
	book, err := workbook.Open(ctx, c, size, spoolReader{ctx, text}, spoolReader{ctx, ends})
	if err != nil {
		return err
	}
	sheets, err := s.chooseSheets(ctx, f, book, table)
	if err != nil {
		return err
	}
	if s.sheets == nil {
		s.sheets = s.newScratch()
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
		one.open = func(ctx context.Context) (content, error) {
			return lent{io.NewSectionReader(spoolReader{ctx, s.sheets}, start, one.size)}, nil
		}
		if len(sheets) > 1 {
			one.name = fmt.Sprintf("%s, sheet %q", f.name, sheet.Name)
		}
		texts = append(texts, one)
	}
	f.sheets, f.info.Sheet = texts, strings.Join(sheetNames(sheets), ", ")
	return nil
}

func (s *Source) newScratch() *spool { return &spool{tempDir: s.TempDir, err: io.EOF} }

func sheetNames(sheets []workbook.Sheet) (names []string) {
	for _, sheet := range sheets {
		names = append(names, sheet.Name)
	}
	return names
}

func quotedNames(sheets []workbook.Sheet) string {
	names := sheetNames(sheets)
	for i, name := range names {
		names[i] = strconv.Quote(name)
	}
	return listed(names)
}

// chooseSheets takes the user's sheet, or else the one that holds the table. It refuses to leave out another that holds it too.
func (s *Source) chooseSheets(ctx context.Context, f *file, book *workbook.Book, table *schema.Schema) ([]workbook.Sheet, error) {
	if s.Sheet != "" && s.Sheet != allSheets {
		names := sheetNames(book.Sheets)
		if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, s.Sheet) }); i >= 0 {
			return book.Sheets[i : i+1], nil
		}
		if n, err := strconv.Atoi(s.Sheet); err == nil && n >= 1 && n <= len(names) {
			return book.Sheets[n-1 : n], nil
		}
		return nil, fault.Usage.New("no_such_sheet", "%s has no sheet %q; its sheets are %s", f.name, s.Sheet, quotedNames(book.Sheets))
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
		return nil, fmt.Errorf("its sheets %s hold the same table; read them all with --sheet '*', or name one with --sheet", quotedNames(same))
	}
	if len(others) > 0 {
		s.warn("%s: only %s is read, and not %s, whose columns are others; --sheet names another", f.name, quotedNames(same), quotedNames(others))
	}
	return same, nil
}

// sheetHead is what the first rows of a sheet show.
type sheetHead struct {
	workbook.Sheet
	// rank is 0 for a hidden or empty sheet, 1 for one column, 2 for more, 3 if they have records, and 4 if most are the table's.
	rank    int
	names   []string // or none, unless it surely has a header
	width   int
	cells   int
	records bool
	known   bool // most of its names are the table's
}

func (s *Source) readSheetHead(ctx context.Context, book *workbook.Book, sheet workbook.Sheet, table *schema.Schema) (sheetHead, error) {
	var text limitedBuffer
	width, err := book.Write(ctx, sheet, workbook.Text{Rows: 200}, &text)
	if width == 0 || err != nil && !errors.Is(err, errEnough) {
		return sheetHead{Sheet: sheet}, err
	}
	head, hints := text.Bytes(), s.hints("", table)
	hints.SheetWidth, hints.UnitRow = width, dialect.Keep
	h := sheetHead{Sheet: sheet, width: width, cells: bytes.Count(head, []byte(",")) + bytes.Count(head, []byte("\n")), records: true}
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

// continues reports whether a sheet has more records of the table in another: under most of its names, or as wide and under none.
func (h *sheetHead) continues(first *sheetHead) bool {
	if h.names == nil || first.names == nil {
		return h.records && h.width == first.width
	}
	shared := countFunc(h.names, func(name string) bool {
		return slices.ContainsFunc(first.names, func(other string) bool { return strings.EqualFold(name, other) })
	})
	return h.records && (2*shared > max(len(h.names), len(first.names)) || h.known && first.known && 2*len(h.names) > len(first.names))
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
