package input

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/hudictl/hudictl/internal/fault"
	"github.com/hudictl/hudictl/internal/input/literal"
	"github.com/hudictl/hudictl/internal/schema"
)

const (
	// maxWorkbook bounds a workbook's size, packed and unpacked, since the library holds much of it in memory.
	maxWorkbook, maxWorkbookUnpacked = 256 << 20, 2 << 30

	// minSerial is the count of days at the year 1. Excel has no dates before 1900, but other programs do.
	minSerial = -693_593

	generalFormat = 0
	// The library shows a cell's style only through its formatted text. So every date style
	// is replaced by this one, 0%, and a per cent sign then says that a number is a date.
	dateMarkFormat = 9
)

// convertSheet spells one sheet of a workbook as CSV, a line a row, so that it is read by the same rules as text.
func (s *Source) convertSheet(ctx context.Context, f *file, c content, table *schema.Schema) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the workbook is damaged: %v", cause)
		}
	}()
	size, err := sizeOf(f, c)
	if err != nil {
		return err
	}
	if size > maxWorkbook {
		return fmt.Errorf("it is larger than %d MiB, which is the limit for a workbook; save it as CSV", maxWorkbook>>20)
	}
	book, err := excelize.OpenReader(io.NewSectionReader(c, 0, size), excelize.Options{UnzipSizeLimit: maxWorkbookUnpacked, TmpDir: s.TempDir})
	if err != nil {
		return fmt.Errorf("it cannot be read as an xlsx workbook: %w", err)
	}
	defer book.Close()
	if f.info.Sheet, err = s.chooseSheet(f, book, table); err != nil {
		return err
	}
	if hasUncalculated(book, c, size) {
		s.warn("%s has formulas that were never calculated, so their cells may read as null or 0; open it in a spreadsheet and save it again", f.name)
	}
	text := &spool{tempDir: s.TempDir, err: io.EOF}
	s.closers = append(s.closers, text)
	if err := writeSheet(ctx, book, f.info.Sheet, s.rules.Decimal == ',', text); err != nil {
		return err
	}
	f.sheet = text
	return nil
}

// chooseSheet takes the user's sheet, or else the first visible one that looks most like the table.
func (s *Source) chooseSheet(f *file, book *excelize.File, table *schema.Schema) (string, error) {
	names := book.GetSheetList()
	if len(names) == 0 {
		return "", errors.New("it is a zip archive but no xlsx workbook; unpack it, or save it as xlsx or CSV")
	}
	if s.Sheet != "" {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, s.Sheet) }); i >= 0 {
			return names[i], nil
		}
		if n, err := strconv.Atoi(s.Sheet); err == nil && n >= 1 && n <= len(names) {
			return names[n-1], nil
		}
		return "", fault.Usage.New("no_such_sheet", "%s has no sheet %q; its sheets are %q", f.name, s.Sheet, names)
	}
	best, bestScore := names[0], 0
	var filled []string
	for _, name := range names {
		if visible, _ := book.GetSheetVisible(name); !visible {
			continue
		}
		score := sheetScore(book, name, table)
		if score > 0 {
			filled = append(filled, name)
		}
		if score > bestScore {
			best, bestScore = name, score
		}
	}
	if len(filled) > 1 {
		s.warn("%s has the sheets %q, and only %q is read; --sheet names another", f.name, filled, best)
	}
	return best, nil
}

// sheetScore is 0 for an empty sheet, 1 for one column, 2 for more, and 3 for a row with most of the table's names.
func sheetScore(book *excelize.File, name string, table *schema.Schema) (score int) {
	rows, err := book.Rows(name)
	if err != nil {
		return 0
	}
	defer rows.Close()
	for n := 0; n < 50 && rows.Next(); n++ {
		cells, _ := rows.Columns(excelize.Options{RawCellValue: true})
		cells = slices.DeleteFunc(cells, func(c string) bool { return c == "" })
		if score = max(score, min(len(cells), 2)); table == nil {
			continue
		}
		index := schema.NewIndex(table.Fields)
		known := slices.DeleteFunc(cells, func(c string) bool { _, ok := index.Find(c); return !ok })
		if 2*len(known) > len(table.Fields) {
			return 3
		}
	}
	return score
}

var (
	formatLiterals = regexp.MustCompile(`"[^"]*"|\\.|\[[^\]]*\]|_.|\*.`)
	zeroPadded     = regexp.MustCompile(`^00+$`)
)

// markStyles replaces the workbook's number formats in memory: see dateMarkFormat. Formats that pad with zeros stay, as for zip codes.
func markStyles(book *excelize.File) {
	if book.Styles == nil || book.Styles.CellXfs == nil {
		return
	}
	codes := map[int]string{}
	if book.Styles.NumFmts != nil {
		for _, format := range book.Styles.NumFmts.NumFmt {
			codes[format.NumFmtID] = format.FormatCode
		}
	}
	for i, style := range book.Styles.CellXfs.Xf {
		if style.NumFmtID == nil {
			continue
		}
		id := *style.NumFmtID
		code, custom := codes[id]
		switch bare := strings.ToLower(formatLiterals.ReplaceAllString(code, "")); {
		case zeroPadded.MatchString(code):
		case id == 46 || strings.Contains(strings.ToLower(code), "[h"): // a duration, in days
			id = generalFormat
		case custom && strings.ContainsAny(bare, "ymdhs"),
			!custom && (id >= 14 && id <= 22 || id >= 27 && id <= 36 || id >= 45 && id <= 47 || id >= 50 && id <= 58):
			id = dateMarkFormat
		default:
			id = generalFormat
		}
		book.Styles.CellXfs.Xf[i].NumFmtID = &id
	}
}

func writeSheet(ctx context.Context, book *excelize.File, name string, decimalComma bool, to io.Writer) error {
	markStyles(book)
	props, err := book.GetWorkbookProps()
	if err != nil {
		return err
	}
	since1904 := props.Date1904 != nil && *props.Date1904
	// Rows end at their last value, so their width is known only after a first reading.
	width, commas, row := 0, false, 0
	err = eachSheetRow(ctx, book, name, false, func(stored, _ []string) {
		width, commas = max(width, len(stored)), commas || slices.ContainsFunc(stored, hasDecimalComma)
	})
	if err != nil {
		return err
	}
	out := bufio.NewWriter(to)
	err = eachSheetRow(ctx, book, name, true, func(stored, shown []string) {
		var line []byte
		row++
		for i := range stored {
			// Asking for a cell's type loads the whole sheet, so it is done only where text such as 1.234 may mean thousands.
			isText := (commas || decimalComma) && isTextCell(book, name, i+1, row)
			line = append(appendCell(line, stored[i], shown[i], isText, since1904), ',')
		}
		if len(stored) > 0 {
			line = append(line, strings.Repeat(",", width-len(stored))...)
			line = line[:len(line)-1]
		}
		_, _ = out.Write(append(line, '\n')) // Flush reports it
	})
	return errors.Join(err, out.Flush())
}

// eachSheetRow visits every row with its cells as they are stored and, if asked, as they are shown.
func eachSheetRow(ctx context.Context, book *excelize.File, name string, withShown bool, visit func(stored, shown []string)) error {
	raw, err := book.Rows(name)
	if err != nil {
		return err
	}
	formatted, err := book.Rows(name)
	for err == nil && raw.Next() {
		var stored, shown []string
		if stored, err = raw.Columns(excelize.Options{RawCellValue: true}); err == nil && withShown && formatted.Next() {
			shown, err = formatted.Columns()
			shown = append(shown, make([]string, max(0, len(stored)-len(shown)))...)
		}
		if err = errors.Join(err, ctx.Err()); err == nil {
			visit(stored, shown)
		}
	}
	return errors.Join(err, raw.Error(), raw.Close())
}

func hasDecimalComma(text string) bool {
	var n literal.Number
	return n.Scan([]byte(text), ',') && n.Mark
}

func isTextCell(book *excelize.File, sheet string, column, row int) bool {
	cell, _ := excelize.CoordinatesToCellName(column, row)
	kind, _ := book.GetCellType(sheet, cell)
	return kind == excelize.CellTypeSharedString || kind == excelize.CellTypeInlineString || kind == excelize.CellTypeFormula
}

// appendCell puts text in quotes, and numbers, dates and booleans without.
func appendCell(line []byte, stored, shown string, isText, since1904 bool) []byte {
	var n literal.Number
	if stored == "" {
		return line
	}
	// A number cell gives its exponent a sign, so 12E3 was typed as text.
	if isText || !n.Scan([]byte(stored), '.') || n.Grouped || n.Special || n.Exponent && !n.Mark && !strings.ContainsAny(stored, "+-") {
		return append(append(append(line, '"'), strings.ReplaceAll(stored, `"`, `""`)...), '"')
	}
	v, _ := n.Float(64)
	switch {
	case shown == "TRUE" || shown == "FALSE":
		return append(line, strings.ToLower(shown)...)
	case strings.HasSuffix(shown, "%") && (v >= 0 || v <= -1 && v >= minSerial) && v < literal.MaxSerial:
		return appendSerial(line, v, since1904)
	case n.Whole() && strings.TrimLeft(shown, "0") == strings.TrimLeft(stored, "0"):
		return append(line, shown...)
	case shown != stored && !n.Whole() && math.Abs(v) < 1e15:
		return strconv.AppendFloat(line, v, 'f', -1, 64) // the file has 0.10000000000000001 for 0.1
	}
	return append(line, stored...)
}

// appendSerial spells a count of days as a date, a time of day, or both.
func appendSerial(line []byte, days float64, since1904 bool) []byte {
	switch t := literal.FromSerial(days, since1904); {
	case days >= 0 && days < 1:
		return t.AppendFormat(line, "15:04:05.999")
	case t.Truncate(24 * time.Hour).Equal(t):
		return t.AppendFormat(line, time.DateOnly)
	default:
		return t.AppendFormat(line, "2006-01-02T15:04:05.999")
	}
}
