package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/rows"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/input/columns"
	"github.com/hudictl/hudictl/internal/rowio/input/dialect"
)

// Decoder turns chunks into batches, one at a time and in buffers that it uses again.
type Decoder struct {
	*settings
	plan    *columns.Plan
	builder *columns.Builder
	stored  int
	missing Missing

	scanner *dialect.Scanner
	targets []int // for each cell or column of a typed file, its column, columns.Skip or unnamed
	blocks  blocks

	chunk *Chunk
	spans []span // of the batch's rows
	mu    sync.Mutex
	done  Decoded
	gone  map[int]bool // rows that the sink rejected
}

// Decoded is what became of a chunk's records.
type Decoded struct {
	Rows int64 // delivered, and not rejected by the sink
	// Rejects are the bad records in input order. There are none unless Options.Rejects is set.
	Rejects []Reject

	missing              []int
	blankKept, blankLost int64
	headers              int64 // rows that repeat the header
	totals               int64
}

// unnamed is the target of a cell under no name, which must be blank.
const unnamed = -2

func (s *settings) newDecoder(plan *columns.Plan, missing Missing, stored int) *Decoder {
	return &Decoder{settings: s, plan: plan, stored: stored, missing: missing, builder: plan.NewBuilder(missing, stored), gone: map[int]bool{}}
}

// Schema returns the columns of the decoder's batches.
func (d *Decoder) Schema() *schema.Schema { return d.plan.Schema }

// Clone returns a decoder like d, for another goroutine.
func (d *Decoder) Clone() *Decoder { return d.newDecoder(d.plan, d.missing, d.stored) }

// Decode gives the sink one batch, with the chunk's good records.
func (d *Decoder) Decode(ctx context.Context, c Chunk, sink Sink) (Decoded, error) {
	d.builder.Reset()
	d.builder.Begin(c.Name, c.delimiter())
	d.chunk, d.spans, d.done = &c, d.spans[:0], Decoded{}
	clear(d.gone)
	err := d.bindImplied()
	var record arrow.RecordBatch
	switch {
	case err != nil:
	case c.record != nil:
		record, err = d.decodeArrow()
	case c.Dialect.IsJSON():
		err = eachObject(&c, d.objectBlocks(), d.builder.AddJSON, d.endRecord)
	default:
		err = d.decodeRows()
	}
	if err != nil {
		return Decoded{}, err
	}
	batch := rows.Batch{Record: record, Seq: c.Seq, Origin: origin{d}}
	if record == nil {
		batch.Record, batch.Missing = d.builder.Finish()
	}
	for i, lacking := range batch.Missing {
		if lacking != nil {
			d.done.missing = append(d.done.missing, i)
		}
	}
	if err := sink(ctx, batch); err != nil {
		return Decoded{}, err
	}
	d.done.Rows = batch.Record.NumRows() - int64(len(d.gone))
	d.locate(d.done.Rejects)
	return d.done, nil
}

// endRecord keeps the open record, or takes it back if it is at fault.
func (d *Decoder) endRecord(at span, cause error) error {
	if cause == nil {
		cause = d.builder.End()
		if cause == nil {
			d.spans = append(d.spans, at)
			return nil
		}
	}
	d.builder.Drop()
	if errors.Is(cause, columns.ErrRevise) {
		return columns.ErrRevise
	}
	return d.reject(at, cause)
}

// bind finds the columns that a header's names mean.
func (d *Decoder) bind(names []string, optional func(i int) bool) (err error) {
	d.targets = make([]int, len(names))
	given := map[int]string{}
	for i, name := range names {
		if d.targets[i], err = d.plan.Find(name); err != nil && optional(i) {
			d.targets[i] = unnamed
			continue
		}
		if other, twice := given[d.targets[i]]; err == nil && twice && d.targets[i] != columns.Skip {
			err = fmt.Errorf("the names %q and %q both give the column %s; rename one", other, name, d.plan.Schema.Fields[d.targets[i]].Name)
		}
		given[d.targets[i]] = name
		if err != nil {
			return d.failFile(err)
		}
	}
	return nil
}

func (d *Decoder) failFile(cause error) error {
	if errors.Is(cause, columns.ErrRevise) {
		return columns.ErrRevise
	}
	return fault.BadInput.New(codeOf(cause), "%s: %w", d.chunk.Name, cause)
}

func (d *Decoder) bindImplied() error {
	d.builder.Implied = nil
	for _, v := range d.chunk.implied {
		// A directory's name is no reason to refuse a file that has all the table's columns.
		i, err := d.plan.Find(v.name)
		if errors.Is(err, columns.ErrRevise) {
			return err
		}
		if i == columns.Skip {
			continue
		}
		if d.builder.Implied == nil {
			d.builder.Implied = map[int][]byte{}
		}
		d.builder.Implied[i] = []byte(v.text)
	}
	return nil
}

func (d *Decoder) decodeRows() error {
	c := d.chunk
	if d.scanner == nil || d.scanner.Dialect != c.Dialect {
		// Columns are added by a file's rows, and not by its header.
		d.scanner = nil
		if d.plan.Add && !d.hasRows(c) {
			return nil
		}
		names := make([]string, len(c.Dialect.Names))
		for i := range names {
			names[i] = nameAt(c.Dialect, i)
		}
		if err := d.bind(names, func(i int) bool { return c.Dialect.Names[i] == "" }); err != nil {
			return err
		}
		d.scanner = dialect.NewScanner(c.Dialect)
	}
	keepBlank := d.keepsBlank(c.Dialect)
	return eachRow(c, d.scanner, d.rowBlocks(), func(at span, kind dialect.Kind, cause error) error {
		switch {
		case kind == dialect.Blank && (!keepBlank || cause != nil):
			if len(d.scanner.Cells) > 1 && !c.Dialect.Sheet {
				d.done.blankLost++
			}
			return nil
		case kind == dialect.Blank:
			d.done.blankKept++
		case kind == dialect.Header:
			d.done.headers++
			return nil
		case kind == dialect.Total:
			d.done.totals++
			return nil
		}
		if cause == nil {
			cause = d.checkNulls(at)
		}
		if cause == nil {
			cause = d.addCells()
		}
		return d.endRecord(at, cause)
	})
}

// checkNulls fails for a cell that may be null or text. Only in a text column can it be either.
func (d *Decoder) checkNulls(at span) error {
	if !d.scanner.MayDoubtNulls(d.chunk.Data[at.Start:at.End]) {
		return nil
	}
	for i, cell := range d.scanner.Cells {
		if d.targets[i] < 0 {
			continue
		}
		if column := &d.plan.Schema.Fields[d.targets[i]]; column.Type.Kind == schema.String || column.Type.Kind == schema.Bytes {
			if err := d.scanner.DoubtNull(cell); err != nil {
				return &columns.Error{Column: column.Name, Err: err}
			}
		}
	}
	return nil
}

func (d *Decoder) addCells() (err error) {
	cells := d.scanner.Cells
	for i, cell := range cells {
		if target := d.targets[i]; target >= 0 {
			err = d.builder.AddText(target, cell.Text, cell.Form)
		} else if target == unnamed && !cell.Blank() {
			_, err = d.plan.Find(nameAt(d.scanner.Dialect, i))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// origin is a Decoder as its batch's rows.Origin.
type origin struct{ *Decoder }

func (o origin) Reject(row int, column string, cause error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.gone[row] {
		return nil
	}
	o.gone[row] = true
	at := span{Start: int32(row), End: int32(row)}
	if len(o.spans) > 0 {
		at = o.spans[row]
	}
	if o.chunk.record == nil && o.KeepBlank == nil && len(bytes.TrimSpace(o.chunk.Data[at.Start:at.End])) == 0 {
		o.done.blankKept-- // a blank line that cannot be a row was not meant as one
		return nil
	}
	return o.reject(at, &columns.Error{Column: column, Err: cause})
}

// reject sets a record aside, or returns the error that ends the read.
func (d *Decoder) reject(at span, cause error) error {
	r := Reject{File: d.chunk.Name, Reason: cause.Error(), at: at.Start}
	if inColumn, ok := errors.AsType[*columns.Error](cause); ok {
		r.Column, r.Reason = inColumn.Column, inColumn.Err.Error()
	}
	r.unit = "line"
	if d.chunk.record != nil || d.chunk.Dialect.Sheet {
		r.unit = "row"
	}
	if d.Rejects == "" || errors.Is(cause, columns.ErrMisordered) || errors.Is(cause, dialect.ErrReordered) {
		one := []Reject{r}
		d.locate(one)
		return fault.BadInput.New(codeOf(cause), "%s", one[0])
	}
	if d.chunk.record != nil {
		r.Record = rowText(d.chunk.record, int(at.Start))
	} else {
		r.setRecord(d.chunk.Data[at.Start:at.End])
	}
	d.done.Rejects = append(d.done.Rejects, r)
	return nil
}

// locate sorts a chunk's rejects and gives them their lines.
func (d *Decoder) locate(rejects []Reject) {
	slices.SortFunc(rejects, func(a, b Reject) int { return int(a.at - b.at) })
	line, from := d.chunk.Line, int32(0)
	for i, r := range rejects {
		if d.chunk.record != nil {
			line += int64(r.at - from)
		} else {
			line += d.chunk.Dialect.Lines(d.chunk.Data[from:r.at])
		}
		rejects[i].Line, from = line, r.at
	}
}

func codeOf(cause error) string {
	_, inColumn := errors.AsType[*columns.Error](cause)
	switch {
	case errors.Is(cause, columns.ErrUnknown):
		return "unknown_column"
	case inColumn:
		return "bad_value"
	}
	return "bad_record"
}
