package input

import (
	"context"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/input/columns"
	"github.com/hudictl/hudictl/internal/rowio/input/dialect"
)

// Parser serves a caller who reads text for itself, from files that grow or pipes that never end. It detects
// a dialect from a text's head, cuts whole records with Dialect.Cut, and hands them to a Decoder.
type Parser struct {
	*settings
	// notices warns once, however often a growing text is looked at.
	notices *Source
	// skipped does the same for the files that listings pass over, which must not crowd out the other notices.
	skipped *Source
}

// NewParser checks the options.
func NewParser(opts Options) (*Parser, error) {
	s, err := opts.check()
	return &Parser{
		settings: s, notices: &Source{settings: s, said: map[string]bool{}}, skipped: &Source{settings: s, said: map[string]bool{}},
	}, err
}

// Text returns a stream unpacked and as UTF-8, and a function that frees it. It reads ahead, so it suits complete files.
func (p *Parser) Text(name string, raw io.Reader) (io.Reader, func(), error) {
	r, done, err := p.openText(raw, &FileInfo{Name: name})
	return r, done, (&file{name: name}).fail(err)
}

// Detect decides a text's dialect from its head. whole says that nothing follows for now; without it
// the error may be dialect.ErrShort. table, which may be nil, helps to find a header.
func (p *Parser) Detect(name string, head []byte, whole bool, table *schema.Schema) (*dialect.Dialect, error) {
	d, err := dialect.Detect(head, whole, p.hints(name, table))
	if err != nil {
		return nil, (&file{name: name}).fail(err)
	}
	if err := checkHeader(d, p.encodingOf(head)); err != nil {
		return nil, (&file{name: name}).fail(err)
	}
	for _, remark := range d.Remarks {
		p.notices.warn("%s: %s", name, remark)
	}
	return d, nil
}

// NewDecoder returns a decoder whose schema and spellings are settled for good by the samples, which are
// of one file, if there are any. A later value that does not fit them, or that reads two ways, is a bad record.
func (p *Parser) NewDecoder(want Want, samples ...Chunk) (*Decoder, error) {
	goal, err := want.goal()
	if err != nil {
		return nil, err
	}
	goal.Final, goal.OneFile = true, true
	goal.Sparse = slices.ContainsFunc(samples, func(c Chunk) bool { return c.record == nil && c.Dialect.IsJSON() })
	all, source := columns.NewSurvey(goal, &p.rules), &file{name: "the input"}
	for _, c := range samples {
		e, err := p.observe(&c)
		source.name = c.Name
		if err == nil {
			err = all.Add(c.Name, e)
		}
		if err != nil {
			return nil, source.fail(err)
		}
	}
	plan, err := all.Plan()
	if err != nil {
		return nil, source.fail(err)
	}
	for _, remark := range plan.Remarks {
		p.notices.warn("%s", remark)
	}
	d := p.newDecoder(plan, want.Missing, len(goal.Known.Fields))
	for i := 0; plan.OrdersByText && i < len(samples); i++ {
		if _, err := d.Decode(context.Background(), samples[i], discard); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// InPlace reports whether a file or pipe that begins with head has text whose records can be cut from its own bytes:
// whether it is neither packed, nor binary, nor in an encoding whose line ends differ from ASCII's.
func (p *Parser) InPlace(head []byte) bool {
	head = head[:min(len(head), 512)]
	if strings.HasPrefix(p.encodingOf(head), "utf-16") || p.typedFormat(head) != "" || p.Format == XLSX {
		return false
	}
	// In an encoding such as Shift JIS, half of a character may be a backslash.
	_, oneByte := p.encoding.(*charmap.Charmap)
	if !oneByte && p.encodingOf(head) != plainEncoding && p.Escape != "" && p.Escape != dialect.NoEscapes {
		return false
	}
	return compressionOf(head) == "" && foreignKind(head) == ""
}

// UTF8 returns a chunk that was cut from such a text's own bytes in UTF-8. One without a dialect begins its text.
func (p *Parser) UTF8(c Chunk) (_ Chunk, err error) {
	if c.Dialect == nil {
		c.encoding = p.encodingOf(c.Data)
	} else if !c.Dialect.Marked {
		c.encoding = p.encodingOf(nil)
	}
	if c.encoding != "" && c.encoding != plainEncoding {
		c.Data, err = p.encoding.NewDecoder().Bytes(c.Data)
	}
	return c, (&file{name: c.Name}).fail(err)
}

// Unfinished fails for the end of a text that holds no whole record, and is too long to wait for one.
func Unfinished(name string, line int64, pending []byte) error {
	if len(pending) <= MaxRecord {
		return nil
	}
	return (&textFile{file: &file{name: name}, line: line}).errTooLong()
}
