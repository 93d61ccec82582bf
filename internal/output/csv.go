package output

import (
	"bytes"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// csvEncoder prints null as an empty cell and empty text as "". So a null in the only column is an empty line.
type csvEncoder struct {
	lines
	options Options
}

func (e *csvEncoder) begin(columns *arrow.Schema) error {
	if e.options.OmitHeader || columns.NumFields() == 0 {
		return nil
	}
	names := Names(columns)
	name := e.cells(func(dst []byte, i int) []byte { return append(dst, names[i]...) })
	return e.print(func(dst []byte) []byte {
		for i := range names {
			dst = append(name(dst, i), ',')
		}
		return append(dst[:len(dst)-1], '\n')
	})()
}

func (e *csvEncoder) jobs(record arrow.RecordBatch) []job { return chunks(record, e.prepare) }

func (e *csvEncoder) prepare(record arrow.RecordBatch, from, to int) func() error {
	cells := make([]appender, record.NumCols())
	for i, column := range record.Columns() {
		cells[i] = orNull(column, "", e.column(column, from, to))
	}
	return e.print(func(dst []byte) []byte {
		for row := from; row < to; row++ {
			for i, cell := range cells {
				if i > 0 {
					dst = append(dst, ',')
				}
				dst = cell(dst, row)
			}
			dst = append(dst, '\n')
		}
		return dst
	})
}

// csvSpecial may need quotes. It has the other delimiters that readers guess at.
var csvSpecial = setOf(`",;|`)

func (e *csvEncoder) column(column arrow.Array, from, to int) appender {
	switch column := column.(type) {
	case *array.String:
		careful := e.cells(plain(column))
		if e.options.EscapeFormulas || e.options.Width > 0 || csvSpecial.anyIn(bytesOf(column, from, to)) {
			return careful
		}
		return func(dst []byte, row int) []byte {
			text := column.Value(row)
			if text == "" || text[0] == ' ' || text[len(text)-1] == ' ' {
				return careful(dst, row)
			}
			return append(dst, text...)
		}
	case *array.Binary:
		return e.cells(plain(column))
	case *array.Map, *array.List, *array.Struct:
		return e.cells(jsonValues(column, from, to))
	default:
		return plain(column)
	}
}

// cells escapes and quotes any text as the options and CSV demand.
func (e *csvEncoder) cells(value appender) appender {
	var text []byte
	return func(dst []byte, row int) []byte {
		text = value(text[:0], row)
		if e.options.EscapeFormulas && isFormula(text) {
			text = value(append(text[:0], '\''), row)
		}
		if e.options.Width > 0 {
			text = visible(text)
		}
		if len(text) > 0 && text[0] != ' ' && text[len(text)-1] != ' ' && !bytes.ContainsAny(text, "\",;|\t\r\n") {
			return append(dst, text...)
		}
		dst = append(dst, '"')
		for _, b := range text {
			if dst = append(dst, b); b == '"' {
				dst = append(dst, b)
			}
		}
		return append(dst, '"')
	}
}

// isFormula looks past spaces, as a spreadsheet that trims its cells does.
func isFormula(text []byte) bool {
	text = bytes.TrimLeft(text, " ")
	return len(text) > 0 && strings.IndexByte("=+-@\t\r\n", text[0]) >= 0
}
