package dialect

import (
	"errors"
	"fmt"

	"github.com/hudictl/hudictl/internal/rowio/input/columns"
)

// In the text of a worksheet, text has quotes. A cell without them is a number, a date or a boolean, unless it begins with one of these.
const (
	SheetError        = '#' // and the rest of what the cell shows, as in #DIV/0!
	SheetUncalculated = '=' // a formula without a result
	SheetMerged       = '<' // the value to its left shows over it
	SheetSum          = '+' // and its value: a formula that adds up the cells above it
)

// finishSheetRow pads the row that was scanned last, and takes the marks out of it.
func (s *Scanner) finishSheetRow() (err error) {
	if len(s.Cells) == 1 && len(s.Cells[0].Text) == 0 {
		return nil
	}
	sum := false
	for i, c := range s.Cells {
		if c.Form != columns.Native {
			continue
		}
		switch c.Text[0] {
		case SheetError:
			err = fmt.Errorf("its cell %d shows the error %s; mend that, or pass --null '%[2]s'", i+1, c.Text)
		case SheetUncalculated:
			s.Cells[i].Text = []byte("0")
			err = fmt.Errorf("its cell %d is a formula that was never calculated; open the workbook in a spreadsheet and save it again", i+1)
		case SheetMerged:
			s.Cells[i] = Cell{merged: true}
		case SheetSum:
			s.Cells[i].Text, sum = c.Text[1:], true
		}
	}
	s.Cells[0].sum = sum
	// Only the marks of a title can lie beyond the last column.
	s.Cells = append(s.Cells, make([]Cell, max(s.sheetWidth-len(s.Cells), 0))...)[:s.sheetWidth]
	return err
}

// checkMerged fails for a row in which one value shows in two columns.
func (s *Scanner) checkMerged() error {
	for i, c := range s.Cells {
		if c.merged && (s.Names[i] != "" || !s.HasHeader) {
			return errors.New("it has cells that are merged across columns, so one value shows in several; unmerge them")
		}
	}
	return nil
}
