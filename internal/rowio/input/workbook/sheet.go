package workbook

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/hudictl/hudictl/internal/rowio/input/dialect"
)

// Text says which of a sheet is spelled, and how.
type Text struct {
	// Rows ends the text after that many that have a value, unless it is 0. Merged cells are then left empty.
	Rows int
	// Nulls are the errors, such as #DIV/0!, that stand for no value.
	Nulls []string
}

// sheetWriter is one sheet on its way to text.
type sheetWriter struct {
	*Book
	Text
	out *bufio.Writer

	at      place
	written int32    // lines
	filled  int      // of those, the ones with a value
	cells   [][]byte // of the present row, as spelled
	size    int      // of those
	width   int

	merges []merge // that have not begun
	shown  []shown

	value, formula, spelled []byte
}

// maxRow bounds the memory of a row.
const maxRow = 16 << 20

var errEnough = errors.New("no more rows are wanted")

// Write spells a sheet as package dialect expects it, and returns its number of columns.
func (b *Book) Write(ctx context.Context, sheet Sheet, how Text, to io.Writer) (width int, err error) {
	w := &sheetWriter{Book: b, Text: how, out: bufio.NewWriter(to)}
	if how.Rows == 0 {
		if w.merges, err = b.mergesOf(ctx, sheet); err != nil {
			return 0, err
		}
	}
	err = b.walk(ctx, sheet.part, func(r *reader, tag xml.StartElement) error {
		if tag.Name.Local != "sheetData" {
			return nil
		}
		return r.children(func(tag xml.StartElement) error { return w.readRow(r, tag) })
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return w.width, cmp.Or(err, w.out.Flush())
}

func (w *sheetWriter) readRow(r *reader, tag xml.StartElement) error {
	if tag.Name.Local != "row" {
		return nil
	}
	row := int(w.at.row) + 1
	if given := attr(tag, "r"); given != "" {
		row, _ = strconv.Atoi(given)
	}
	if row <= int(w.at.row) || row > maxRows {
		return damaged(fmt.Errorf("row %d follows row %d", row, w.at.row))
	}
	w.at, w.cells, w.size = place{row: int32(row)}, w.cells[:0], 0
	if err := r.children(func(tag xml.StartElement) error { return w.readCell(r, tag) }); err != nil {
		return err
	}
	// A row with no value of its own is only the lower part of a tall one.
	if len(w.cells) == 0 {
		return nil
	}
	w.fillMerged()
	return w.writeRow()
}

func (w *sheetWriter) writeRow() error {
	for ; w.written < w.at.row-1; w.written++ {
		_ = w.out.WriteByte('\n') // the writer keeps its error
	}
	for i, cell := range w.cells {
		if i > 0 {
			_ = w.out.WriteByte(',')
		}
		_, _ = w.out.Write(cell)
		if len(cell) > 1 || len(cell) == 1 && cell[0] != dialect.SheetMerged {
			w.width = max(w.width, i+1)
		}
		if cap(cell) > 1<<10 {
			w.cells[i] = nil
		}
	}
	w.written, w.filled = w.at.row, w.filled+1
	if err := w.out.WriteByte('\n'); err != nil || w.filled != w.Rows {
		return err
	}
	return errEnough
}

func (w *sheetWriter) set(column int32, spelled []byte) {
	for len(w.cells) < int(column) {
		w.cells = slices.Grow(w.cells, 1)[:len(w.cells)+1]
		w.cells[len(w.cells)-1] = w.cells[len(w.cells)-1][:0]
	}
	w.cells[column-1] = append(w.cells[column-1][:0], spelled...)
}

func (w *sheetWriter) readCell(r *reader, tag xml.StartElement) error {
	if tag.Name.Local != "c" {
		return nil
	}
	if err := w.moveTo(attr(tag, "r")); err != nil {
		return err
	}
	kind, hasFormula, hasValue := attr(tag, "t"), false, false
	w.value, w.formula = w.value[:0], w.formula[:0]
	err := r.children(func(tag xml.StartElement) (err error) {
		switch tag.Name.Local {
		case "f":
			hasFormula = true
			w.formula, err = r.appendText(w.formula[:0])
		case "v":
			hasValue = true
			w.value, err = r.appendText(w.value[:0])
		case "is":
			hasValue, kind = true, "inlineStr"
			w.value, err = r.appendString(w.value[:0])
		}
		return err
	})
	// Libraries save no result, or else 0 or an empty one and the wish to be calculated.
	empty := len(w.value) == 0
	switch {
	case err != nil:
		return err
	case hasFormula && (!hasValue || empty && kind != "str" || w.stale && (empty || string(w.value) == "0")):
		w.spelled = append(w.spelled[:0], dialect.SheetUncalculated)
	case empty:
		return nil
	default:
		if w.spelled, err = w.appendValue(w.spelled[:0], kind, attr(tag, "s")); err != nil || len(w.spelled) == 0 {
			return err
		}
	}
	w.size += len(w.spelled)
	if w.size > maxRow {
		return fmt.Errorf("row %d has more than %d MiB, which is the limit", w.at.row, maxRow>>20)
	}
	w.set(w.at.column, w.spelled)
	return nil
}

// moveTo goes to the cell that a reference names, or without one to the next.
func (w *sheetWriter) moveTo(ref string) (err error) {
	next := place{w.at.column + 1, w.at.row}
	if ref != "" {
		next, err = placeOf(ref)
	}
	if err == nil && next.column > maxColumns {
		err = damaged(fmt.Errorf("row %d has too many cells", w.at.row))
	}
	w.at.column = next.column
	return err
}

// appendValue puts text in quotes, and numbers, dates and booleans without.
func (w *sheetWriter) appendValue(line []byte, kind, style string) (_ []byte, err error) {
	switch kind {
	case "s":
		w.value, err = w.shared.get(bytes.TrimSpace(w.value))
	case "str":
		w.value = unescape(w.value)
	case "b":
		return strconv.AppendBool(line, isTrue(string(w.value))), nil
	case "e":
		if slices.Contains(w.Nulls, string(w.value)) {
			return line, nil
		}
		// #N/A is how a sheet says that there is no value.
		if string(w.value) != "#N/A" {
			return append(append(line, dialect.SheetError), errorName.Find(w.value)...), nil
		}
	case "", "n":
		stored := bytes.TrimSpace(w.value)
		if v, err := strconv.ParseFloat(string(stored), 64); err == nil && !math.IsInf(v, 0) && !math.IsNaN(v) {
			if w.sumsAbove() {
				line = append(line, dialect.SheetSum)
			}
			return w.appendNumber(line, stored, v, w.formatOfStyle(style)), nil
		}
	}
	if len(w.value) == 0 {
		return line, err
	}
	return append(append(append(line, '"'), bytes.ReplaceAll(w.value, []byte(`"`), []byte(`""`))...), '"'), err
}

func (b *Book) formatOfStyle(style string) format {
	if i, _ := strconv.Atoi(cmp.Or(style, "0")); i >= 0 && i < len(b.formats) {
		return b.formats[i]
	}
	return format{}
}

var (
	errorName  = regexp.MustCompile(`[\w/!?]+`)
	sumFormula = regexp.MustCompile(`^(?:SUM\(|SUBTOTAL\(\d+, ?)([$\w]+):([$\w]+)\)$`)
)

// sumsAbove reports whether the present cell's formula adds up cells above it in its own column.
func (w *sheetWriter) sumsAbove() bool {
	if len(w.formula) == 0 {
		return false
	}
	refs := sumFormula.FindSubmatch(w.formula)
	return refs != nil && !slices.ContainsFunc(refs[1:], func(ref []byte) bool {
		p, err := placeOf(string(bytes.ReplaceAll(ref, []byte("$"), nil)))
		return err != nil || p.column != w.at.column || p.row >= w.at.row
	})
}
