package schema

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/hudictl/hudictl/internal/base/fault"
)

const notNull = " not null"

// String returns the schema in the form that Parse reads.
func (s *Schema) String() string { return fieldsString(s.Fields) }

func fieldsString(fields []Field) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = f.Name + ":" + f.Type.String()
		if !f.Nullable {
			parts[i] += notNull
		}
	}
	return strings.Join(parts, ",")
}

// String returns the type in the form that Parse reads.
func (t Type) String() string {
	switch {
	case t.Kind == Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Kind == Timestamp:
		return strings.TrimSuffix(t.logicalTimestamp(), "-micros")
	case t.Symbols != nil:
		return "enum(" + strings.Join(t.Symbols, ",") + ")"
	case t.Size > 0:
		return fmt.Sprintf("fixed(%d)", t.Size)
	case t.Kind == Struct:
		return "struct<" + fieldsString(t.Fields) + ">"
	case t.Elem != nil && t.ElemRequired:
		return fmt.Sprintf("%s<%s%s>", t.Kind, t.Elem, notNull)
	case t.Elem != nil:
		return fmt.Sprintf("%s<%s>", t.Kind, t.Elem)
	}
	return t.Kind.String()
}

// Parse reads a schema that a user gave: Avro JSON, or a list such as "id:string,fare:decimal(10,2),tags:list<string>".
// In the list a column may be null unless "not null" follows its type. Its errors are usage errors.
func Parse(text string) (*Schema, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	s := &Schema{}
	var err error
	if strings.HasPrefix(text, "{") {
		if s, err = ParseAvro(text); err == nil {
			s.Fields, err = legalize(s.Fields)
		}
	} else {
		s.Fields, err = parseFields(text, 0)
	}
	if err == nil {
		err = checkOwnColumns(s.Fields)
	}
	if err != nil {
		return nil, fault.Usage.New("bad_schema", "bad schema: %w", err)
	}
	return s, nil
}

// ParseType reads one type of such a list.
func ParseType(text string) (Type, error) {
	t, required, err := parseType(text, 0)
	if required {
		err = errors.New("only a schema can say not null")
	}
	return t, err
}

func checkOwnColumns(fields []Field) error {
	for _, f := range fields {
		if IsMeta(Fold(f.Name)) {
			return fmt.Errorf("the name %s is Hudi's own; leave that column out", f.Name)
		}
	}
	return nil
}

// legalize maps the names that Avro forbids, at every depth: one would make the table unreadable to Spark.
func legalize(fields []Field) (out []Field, err error) {
	if len(fields) == 0 {
		return nil, errors.New("a record needs at least one field")
	}
	for _, f := range fields {
		if mapped := Column(f.Name, f.Type); mapped.Name != f.Name {
			f.Name, f.Original = mapped.Name, mapped.Original
		}
		f.Inferred, f.Length = false, 0 // the user has now declared it
		t := &f.Type
		for t.Elem != nil {
			t.Elem = new(*t.Elem)
			t = t.Elem
		}
		if t.Kind == Struct {
			if t.Fields, err = legalize(t.Fields); err != nil {
				return nil, err
			}
		}
		out = append(out, f)
	}
	return out, CheckNames(out)
}

// splitList splits at the commas and line ends that are outside all brackets.
func splitList(text string) []string {
	var parts []string
	depth, start := 0, 0
	for i, c := range text + "," {
		switch {
		case c == '(' || c == '<':
			depth++
		case c == ')' || c == '>':
			depth--
		case (c == ',' || c == '\n') && depth == 0 || i == len(text):
			if part := strings.TrimSpace(text[start:i]); part != "" {
				parts = append(parts, part)
			}
			start = i + 1
		}
	}
	return parts
}

func parseFields(text string, depth int) ([]Field, error) {
	var fields []Field
	for _, part := range splitList(text) {
		name, typeText, ok := strings.Cut(part, ":")
		if !ok || strings.TrimSpace(name) == "" {
			return nil, fmt.Errorf("%q is not NAME:TYPE, as in id:string,fare:decimal(10,2)", part)
		}
		t, required, err := parseType(typeText, depth)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", strings.TrimSpace(name), err)
		}
		f := Column(name, t)
		f.Nullable = !required
		fields = append(fields, f)
	}
	if len(fields) == 0 {
		return nil, errors.New("it names no column; write NAME:TYPE, as in id:string,fare:decimal(10,2)")
	}
	return fields, CheckNames(fields)
}

var plainTypes = map[string]Type{
	"boolean": Of(Boolean), "bool": Of(Boolean), "int": Of(Int), "integer": Of(Int), "long": Of(Long), "bigint": Of(Long),
	"float": Of(Float), "double": Of(Double), "date": Of(Date), "string": Of(String), "text": Of(String),
	"bytes": Of(Bytes), "binary": Of(Bytes), "timestamp": Of(Timestamp), "timestamp-micros": Of(Timestamp),
	"timestamp-millis":       {Kind: Timestamp, Millis: true},
	"local-timestamp":        {Kind: Timestamp, Local: true},
	"local-timestamp-micros": {Kind: Timestamp, Local: true},
	"local-timestamp-millis": {Kind: Timestamp, Local: true, Millis: true},
}

func parseType(text string, depth int) (t Type, required bool, err error) {
	if depth >= MaxDepth {
		return t, false, fmt.Errorf("types nest more than %d deep", MaxDepth)
	}
	text = strings.TrimSpace(text)
	if n := len(text) - len(notNull); n > 0 && strings.EqualFold(text[n:], notNull) {
		text, required = strings.TrimSpace(text[:n]), true
	}
	if t, ok := plainTypes[strings.ToLower(text)]; ok {
		return t, required, nil
	}
	if open := strings.IndexAny(text, "(<"); open > 0 {
		family := strings.ToLower(strings.TrimSpace(text[:open])) + text[open:open+1] + text[len(text)-1:]
		inner := text[open+1 : max(open+1, len(text)-1)]
		if t, err = parseCompound(family, inner, depth); t.Kind != 0 || err != nil {
			return t, required, err
		}
	}
	return t, false, fmt.Errorf("%q is not a type; the types are boolean, int, long, float, double, decimal(P,S), "+
		"date, timestamp, string, bytes, list<T>, map<T> and struct<NAME:T,...>", text)
}

// parseCompound reads a type that has parameters, and returns the zero Type if it is none.
func parseCompound(family, inner string, depth int) (t Type, err error) {
	args := splitList(inner)
	number := func(i int) int {
		n, err := strconv.Atoi(append(args, "0", "0")[i])
		if err != nil {
			return -1
		}
		return n
	}
	switch {
	case family == "decimal()" && len(args) <= 2:
		return DecimalOf(number(0), number(1)), checkDecimal(number(0), number(1))
	case family == "fixed()" && len(args) == 1 && number(0) > 0:
		return Type{Kind: Bytes, Size: number(0)}, nil
	case family == "enum()" && len(args) > 0:
		for _, symbol := range args {
			if Legal(symbol) != symbol {
				return t, fmt.Errorf("Avro forbids the enum symbol %q; use a string column", symbol)
			}
		}
		return Type{Kind: String, Symbols: args}, nil
	case family == "struct<>":
		fields, err := parseFields(inner, depth+1)
		return StructOf(fields...), err
	case family == "map<>" && len(args) == 2 && !strings.EqualFold(args[0], "string"):
		return t, errors.New("the keys of a map must be string")
	case family == "map<>" && (len(args) == 1 || len(args) == 2):
		t = MapOf(Type{})
	case (family == "list<>" || family == "array<>") && len(args) == 1:
		t = ListOf(Type{})
	default:
		return t, nil
	}
	*t.Elem, t.ElemRequired, err = parseType(args[len(args)-1], depth+1)
	return t, err
}
