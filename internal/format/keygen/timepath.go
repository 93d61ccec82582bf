package keygen

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a table's zone must resolve on a machine that has no zone files

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/schema"
)

// timePath is Hudi's timestamp-based generator: it reads a time from a column and formats it as the path.
type timePath struct {
	inputs []pattern
	output pattern
	// unit is what a number counts.
	unit time.Duration
	// A zone is nil when the table sets none.
	inputZone, outputZone *time.Location
}

var timeUnits = map[string]time.Duration{
	"UNIX_TIMESTAMP": time.Second, "EPOCHMILLISECONDS": time.Millisecond, "EPOCHMICROSECONDS": time.Microsecond,
	"NANOSECONDS": time.Nanosecond, "MICROSECONDS": time.Microsecond, "MILLISECONDS": time.Millisecond,
	"SECONDS": time.Second, "MINUTES": time.Minute, "HOURS": time.Hour, "DAYS": 24 * time.Hour,
}

const timePrefix = "hoodie.keygen.timebased."

func timeSetting(cfg *config.Table, name string) string {
	return cmp.Or(cfg.Get(timePrefix+name), cfg.Get("hoodie.deltastreamer.keygen.timebased."+name))
}

func newTimePath(cfg *config.Table, fields []field) (p *timePath, err error) {
	if len(fields) != 1 {
		return nil, refuse("the table formats a time as its path, but has %d partition columns", len(fields))
	}
	parser := cfg.Get("hoodie.keygen.datetime.parser.class")
	if parser != "" && !strings.HasSuffix(parser, ".HoodieDateTimeParser") {
		return nil, refuse("the table reads times with the class %s, which hudictl cannot reproduce", parser)
	}
	p = &timePath{}
	if p.output, err = timePattern("output.dateformat", timeSetting(cfg, "output.dateformat"), outputLetters); err != nil {
		return nil, err
	}
	if p.inputZone, err = timeZone(cfg, "input.timezone"); err != nil {
		return nil, err
	}
	if p.outputZone, err = timeZone(cfg, "output.timezone"); err != nil {
		return nil, err
	}
	return p, p.initInput(cfg, fields[0])
}

func (p *timePath) initInput(cfg *config.Table, f field) error {
	kind := f.typ.Kind
	// Spark SQL's UPDATE and DELETE record such a column of numbers as text.
	if kind == schema.String && timeUnits[strings.ToUpper(timeSetting(cfg, "timestamp.type"))] != 0 {
		kind = schema.Long
	}
	switch kind {
	case schema.Timestamp, schema.Date:
	case schema.String:
		separator := cmp.Or(strings.TrimSpace(timeSetting(cfg, "input.dateformat.list.delimiter.regex")), ",")
		for text := range strings.SplitSeq(timeSetting(cfg, "input.dateformat"), strings.TrimPrefix(separator, `\`)) {
			input, err := timePattern("input.dateformat", strings.TrimSpace(text), inputLetters)
			if err != nil {
				return err
			}
			p.inputs = append(p.inputs, input)
		}
	case schema.Boolean:
		return refuse("the table takes its partition time from %q, which is a boolean", f.name)
	default:
		unit := timeSetting(cfg, "timestamp.type")
		if unit == "SCALAR" {
			unit = cmp.Or(timeSetting(cfg, "timestamp.scalar.time.unit"), "SECONDS")
		}
		p.unit = timeUnits[strings.ToUpper(unit)]
		if p.unit == 0 {
			return refuse("the table's %stimestamp.type does not say what the numbers in %q count", timePrefix, f.name)
		}
	}
	return nil
}

func timePattern(setting, text, letters string) (pattern, error) {
	if text == "" {
		return nil, refuse("the table formats a time as its path, but does not record %s%s", timePrefix, setting)
	}
	p, err := compilePattern(text, letters)
	if err != nil {
		return nil, refuse("the table's %s%s is %q: %w", timePrefix, setting, text, err)
	}
	return p, nil
}

func timeZone(cfg *config.Table, setting string) (*time.Location, error) {
	name := strings.TrimSpace(cmp.Or(timeSetting(cfg, "timezone"), timeSetting(cfg, setting)))
	if name == "" {
		return nil, nil
	}
	if offset, ok := strings.CutPrefix(name, "GMT"); ok && offset != "" {
		if len(offset) == len("+8") || strings.Index(offset, ":") == len("+8") {
			offset = offset[:1] + "0" + offset[1:]
		}
		if zone, rest := cutOffset(offset); zone != nil && rest == "" {
			return zone, nil
		}
	}
	// Java gives some abbreviations other meanings than the zone database does.
	zone, err := time.LoadLocation(name)
	if err == nil && (strings.Contains(name, "/") || name == "UTC" || name == "GMT") {
		return zone, nil
	}
	return nil, refuse("the table's partition times are in the zone %q, which hudictl does not know", name)
}

// format returns a row's path, as a JVM in that zone would spell it.
func (p *timePath) format(c *column, row int, jvm *time.Location) (string, error) {
	at, err := p.timeOf(c, row)
	if err != nil {
		return "", err
	}
	if p.followsJVM(*c.field) {
		at = at.In(jvm)
	}
	at = at.In(cmp.Or(p.outputZone, at.Location()))
	if at.Year() < 1 || at.Year() > 9999 {
		return "", fmt.Errorf("the partition time %s is outside the years 1 to 9999", c.appendText(nil, row, time.UTC))
	}
	return string(p.output.append(nil, at.Truncate(time.Millisecond))), nil
}

// followsJVM reports whether the path depends on a zone that the table does not record.
func (p *timePath) followsJVM(f field) bool {
	return p.outputZone == nil && p.inputs == nil && f.typ.Kind != schema.Date
}

func (p *timePath) timeOf(c *column, row int) (time.Time, error) {
	// Hudi puts 1 in the place of a null.
	if c.isNull(row) {
		if p.inputs != nil {
			return p.parse(string(p.inputs[0].append(nil, time.UnixMilli(1).In(cmp.Or(p.inputZone, p.outputZone, time.UTC)))))
		}
		return p.fromCount(1), nil
	}
	switch a := c.values.(type) {
	case *array.String:
		if p.inputs != nil {
			return p.parse(a.Value(row))
		}
		count, err := strconv.ParseInt(a.Value(row), 10, 64)
		if err != nil {
			return time.Time{}, fmt.Errorf("%q is not the whole number that the table's %stimestamp.type asks for",
				a.Value(row), timePrefix)
		}
		return p.fromCount(count), nil
	case *array.Timestamp:
		return c.time(row), nil
	case *array.Date32:
		return time.Unix(int64(a.Value(row))*secondsPerDay, 0).UTC(), nil
	case *array.Int32:
		return p.fromCount(int64(a.Value(row))), nil
	case *array.Int64:
		return p.fromCount(a.Value(row)), nil
	case *array.Float32:
		return p.fromCount(int64(a.Value(row))), nil
	case *array.Float64:
		return p.fromCount(int64(a.Value(row))), nil
	default:
		return p.fromCount(a.(*array.Decimal128).Value(row).ReduceScaleBy(int32(c.typ.Scale), false).BigInt().Int64()), nil
	}
}

func (p *timePath) fromCount(n int64) time.Time {
	unit := cmp.Or(p.unit, time.Millisecond)
	if unit < time.Millisecond {
		return time.UnixMilli(n / int64(time.Millisecond/unit)).UTC()
	}
	// The limit is past the year 9999 in any unit, and keeps the product from overflowing.
	millis := unit.Milliseconds()
	limit := 1 << 60 / millis
	return time.UnixMilli(max(-limit, min(n, limit)) * millis).UTC()
}

func (p *timePath) parse(text string) (time.Time, error) {
	for _, input := range p.inputs {
		if at, ok := input.parse(text, cmp.Or(p.inputZone, time.UTC)); ok {
			return at.In(cmp.Or(p.inputZone, at.Location())), nil
		}
	}
	return time.Time{}, fmt.Errorf("%q does not match the table's %sinput.dateformat", text, timePrefix)
}
