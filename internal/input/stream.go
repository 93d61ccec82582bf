package input

import (
	"context"
	"io"

	"github.com/hudictl/hudictl/internal/input/columns"
	"github.com/hudictl/hudictl/internal/input/dialect"
	"github.com/hudictl/hudictl/internal/rows"
	"github.com/hudictl/hudictl/internal/schema"
)

// Parser serves a caller who reads text for itself, from files that grow or pipes that never end. It detects
// a dialect from a text's head, cuts whole records with Dialect.Cut, and hands them to a Decoder.
type Parser struct {
	*settings
	// notices warns once, however often a growing text is looked at.
	notices *Source
}

// NewParser checks the options.
func NewParser(opts Options) (*Parser, error) {
	s, err := opts.check()
	return &Parser{settings: s, notices: &Source{settings: s, said: map[string]bool{}}}, err
}

// Text returns a stream unpacked and as UTF-8, and a function that frees it. It reads ahead, so it suits complete files.
func (p *Parser) Text(name string, raw io.Reader) (io.Reader, func(), error) {
	r, done, err := p.openText(raw, &FileInfo{Name: name}, p.notices.warn)
	return r, done, (&file{name: name}).fail(err)
}

// Detect decides a text's dialect from its head. whole says that nothing follows for now; without it
// the error may be dialect.ErrShort. table, which may be nil, helps to find a header.
func (p *Parser) Detect(name string, head []byte, whole bool, table *schema.Schema) (*dialect.Dialect, error) {
	d, err := dialect.Detect(head, whole, p.hints(name, table))
	if err != nil {
		return nil, (&file{name: name}).fail(err)
	}
	for _, remark := range d.Remarks {
		p.notices.warn("%s: %s", name, remark)
	}
	return d, nil
}

// NewDecoder returns a decoder whose schema and spellings are settled for good by the samples, of which
// there may be none. A later value that does not fit them, or that reads two ways, is a bad record.
func (p *Parser) NewDecoder(want Want, samples ...Chunk) (*Decoder, error) {
	goal, err := want.goal()
	if err != nil {
		return nil, err
	}
	goal.Final = true
	all, source := columns.NewEvidence(), &file{name: "the input"}
	for _, c := range samples {
		e, err := observe(&c, &p.rules)
		if source.name = c.Name; err == nil {
			err = all.Merge(e)
		}
		if err != nil {
			return nil, source.fail(err)
		}
	}
	plan, err := columns.NewPlan(goal, &p.rules, all)
	if err != nil {
		return nil, source.fail(err)
	}
	return p.newDecoder(plan, want.Missing, len(goal.Known.Fields)), nil
}

// Schema returns the columns of the decoder's batches.
func (d *Decoder) Schema() *schema.Schema { return d.plan.Schema }

// Clone returns a decoder like d, for another goroutine.
func (d *Decoder) Clone() *Decoder { return d.newDecoder(d.plan, d.missing, d.stored) }

func discard(context.Context, rows.Batch) error { return nil }
