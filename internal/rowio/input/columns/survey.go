package columns

import "github.com/hudictl/hudictl/internal/format/schema"

// Survey gathers an input's evidence, file by file. Types are decided by all files, and spellings by each for itself.
type Survey struct {
	goal  Goal
	rules *Rules
	// text has the columns that are given as text, whose values say nothing of how numbers and dates are spelled.
	text *schema.Index

	all    *Evidence
	habits map[string]habits
	name   string
	open   *Evidence // of the named file, or nil
}

// NewSurvey returns a survey that has seen nothing.
func NewSurvey(goal Goal, rules *Rules) *Survey {
	s := &Survey{goal: goal, rules: rules, text: schema.NewIndex(nil), all: NewEvidence(), habits: map[string]habits{}}
	for _, f := range goal.Known.Fields {
		if f.Type.Kind == schema.String {
			s.text.Add(f, 0)
		}
	}
	for _, c := range rules.casts {
		if c.Type.Kind == schema.String {
			s.text.Add(schema.Column(c.Name, c.Type), 0)
		}
	}
	return s
}

// Add takes over the evidence from the next part of a file.
func (s *Survey) Add(file string, e *Evidence) error {
	if s.goal.OneFile {
		file = ""
	}
	if s.open != nil && file == s.name {
		return s.open.Merge(e)
	}
	err := s.endFile()
	s.name, s.open = file, e
	return err
}

func (s *Survey) endFile() error {
	e := s.open
	s.open = nil
	if e == nil || !e.HasRows {
		return nil
	}
	h := habits{delimiter: e.Delimiter}
	for name, f := range e.fields {
		if _, isText := s.text.Find(name); !isText {
			f.walk(func(e *Evidence) { h.add(e.signs) })
		}
	}
	e.walk(func(e *Evidence) {
		if e.any(hasDigits) || e.orders != (orders{}) {
			e.files = map[string]signs{s.name: e.signs}
		}
		e.scalars = s.rules.settle(e.scalars, h)
	})
	s.habits[s.name] = h
	return s.all.Merge(e)
}

// Plan ends the survey, and decides how to read the input.
func (s *Survey) Plan() (*Plan, error) {
	if err := s.endFile(); err != nil {
		return nil, err
	}
	p := &Plan{Goal: s.goal, Rules: s.rules, habits: s.habits, applied: map[*Cast]bool{}}
	known := schema.StructOf(p.Known.Fields...)
	p.root = &node{Field: schema.Field{Type: known}, reading: reading{kind: schema.Struct}, declared: &known, cast: noCast}
	if err := p.planStruct(p.root, s.all); err != nil {
		return nil, err
	}
	p.Schema = p.Known.WithFields(p.root.Type.Fields)
	if !s.all.HasRows {
		return p, nil
	}
	return p, p.checkCasts()
}
