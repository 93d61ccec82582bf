package input

import (
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/xuri/excelize/v2"
)

// hasUncalculated reports whether a workbook has formulas without true results, as libraries write them.
// Some save no result. Others save 0 or an empty one, and ask the spreadsheet to calculate on opening.
func hasUncalculated(book *excelize.File, file io.ReaderAt, size int64) bool {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return false
	}
	props, err := book.GetCalcProps()
	stale := err == nil && props.FullCalcOnLoad != nil && *props.FullCalcOnLoad
	for _, part := range archive.File {
		if strings.HasPrefix(part.Name, "xl/worksheets/") && hasFormula(part, stale) {
			return true
		}
	}
	return false
}

// hasFormula looks for a formula that has no result, or for any at all if results are stale.
func hasFormula(part *zip.File, stale bool) bool {
	xml, err := part.Open()
	if err != nil {
		return false
	}
	defer xml.Close()
	for tags, afterFormula := bufio.NewReader(xml), false; ; {
		tag, err := tags.ReadSlice('>')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return false
		}
		if afterFormula && (stale || bytes.HasSuffix(tag, []byte("</c>"))) {
			return true
		}
		afterFormula = bytes.HasSuffix(tag, []byte("</f>"))
	}
}
