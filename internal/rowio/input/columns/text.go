package columns

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/input/literal"
)

// chooseQuick enables the quick path where it cannot overlook a rule or a reason to revise the plan.
func (c *column) chooseQuick() {
	if c.seen != nil && widths[c.kind] == 0 && (c.declared != nil || (c.node.seen.traits | c.seen.traits).all(allText)) {
		c.seen = nil
	}
	c.quick = c.kind
	markOpen := c.habits.leavesOpen() && !c.habits.point && !c.groups
	switch {
	case c.kind == schema.String && (c.seen != nil || c.Type.Symbols != nil),
		c.kind == schema.Timestamp && (c.Type.Millis || c.times().Zone != nil),
		c.kind == schema.Double && c.key && c.guessed(),
		c.kind == schema.Double && c.seen != nil && markOpen && !c.seen.any(onlyPoint),
		c.kind == schema.Long && c.key && c.declared == nil && c.seen != nil && !c.node.seen.any(bareWhole),
		c.kind != schema.String && c.times().HasPattern(),
		c.watched(), len(c.plan.Nulls) > 0:
		c.quick = 0
	}
}

// addText adds a value that is written as text.
func (c *column) addText(b []byte, form Form) error {
	switch c.quick {
	case schema.String:
		if len(b) > 0 {
			c.addBytes(b)
			return nil
		}
	case schema.Long:
		if v, ok := literal.PlainInt(b); ok {
			c.add64(uint64(v))
			return nil
		}
	case schema.Int:
		if v, ok := literal.PlainInt(b); ok && v == int64(int32(v)) {
			c.add32(uint32(v))
			return nil
		}
	case schema.Double:
		if v, ok := literal.PlainDouble(b); ok && (c.mark == '.' || form == Native) {
			c.add64(math.Float64bits(v))
			return nil
		}
	case schema.Boolean:
		if v := string(b) == "true"; v || string(b) == "false" {
			c.addBool(v)
			return nil
		}
	case schema.Timestamp:
		if v, ok := literal.PlainTime(b); ok {
			c.add64(uint64(v))
			return nil
		}
	case schema.Date:
		if v, ok := literal.PlainDate(b); ok {
			c.add32(uint32(v))
			return nil
		}
	default:
	}
	if len(b) == 0 && form == Bare {
		return c.addNull()
	}
	return c.addUnusual(b, form)
}

func (c *column) addUnusual(b []byte, form Form) error {
	if c.quick == schema.Double && (c.mark == '.' || form == Native) && c.addLongDouble(b) {
		return nil
	}
	if c.seen != nil && c.weigh(b, form) {
		return ErrRevise
	}
	var err error
	trimmed, isText := bytes.TrimSpace(b), c.kind == schema.String || c.kind == schema.Bytes
	if isText && form != Quoted && form != JSONString && c.plan.namedNull(b) ||
		!isText && (literal.IsNull(trimmed) || c.plan.namedNull(trimmed)) {
		return c.addNull()
	}
	if c.watched() {
		err = c.checkText(b)
	}
	switch {
	case err != nil:
	case isText:
		err = c.addString(b)
	case c.kind.Nested():
		return c.addEmbedded(trimmed)
	default:
		err = c.addTyped(trimmed, form)
	}
	return c.refuse(b, err)
}

// addLongDouble takes the 17 digits and exponents that programs print, without weighing them as evidence.
func (c *column) addLongDouble(b []byte) bool {
	var n literal.Number
	if !n.Scan(b, '.') || n.Code || n.Grouped || n.Whole() {
		return false
	}
	v, ok := n.Double()
	if ok {
		c.add64(math.Float64bits(v))
	}
	return ok
}

func (c *column) addString(b []byte) (err error) {
	if c.kind == schema.Bytes {
		// b may lie in c.scratch, so the spare end of c.data takes the result.
		c.data = slices.Grow(c.data, len(b))
		if b, err = literal.AppendBytes(c.data[len(c.data):], b, c.cast.bytes); err != nil && c.cast.bytes == "" {
			return fmt.Errorf("%w; %s reads it as DuckDB writes it, and %s as hex digits",
				err, c.formatFlag("escaped"), c.formatFlag("hex"))
		} else if err != nil {
			return err
		}
	}
	return c.addRaw(b)
}

func (c *column) addRaw(b []byte) error {
	if t := &c.Type; t.Size > 0 && len(b) != t.Size || t.Symbols != nil && !slices.Contains(t.Symbols, string(b)) {
		return c.errType()
	}
	c.addBytes(b)
	return nil
}

func (c *column) errType() error { return fmt.Errorf("does not fit the column's type, %s", c.Type) }

func (c *column) addTyped(b []byte, form Form) error {
	switch c.kind {
	case schema.Boolean:
		v, ok := literal.Bool(b)
		if !ok {
			return errors.New("is not a boolean")
		}
		c.addBool(v)
		return nil
	case schema.Date, schema.Timestamp:
		return c.addTime(b)
	default:
		var n literal.Number
		if err := c.scanNumber(&n, b, form); err != nil {
			return err
		}
		if err := c.checkIdentity(&n, b, form); err != nil {
			return err
		}
		return c.addNumber(&n)
	}
}

var (
	errNotNumber   = errors.New("is not a number")
	errUnclearMark = errors.New("may be a fraction or be in the thousands; " +
		"give the decimal mark with --decimal . or --decimal ,")
)

func (c *column) scanNumber(n *literal.Number, b []byte, form Form) error {
	mark := c.mark
	if form == Native {
		mark = '.'
	}
	if mark != 0 && n.Scan(b, mark) && (c.groups || !n.Grouped) {
		return nil
	}
	var other literal.Number
	asComma, asPoint := other.Scan(b, ','), n.Scan(b, '.')
	switch {
	case !asComma && !asPoint:
		return errNotNumber
	case mark == '.' && !asPoint, mark == ',' && !asComma:
		return fmt.Errorf("is not a number whose decimal mark is %q; check --decimal", mark)
	case asComma && asPoint && n.Mark != other.Mark:
		return c.unsettled(errUnclearMark)
	case asComma:
		*n = other
	}
	return nil
}

func (c *column) addNumber(n *literal.Number) error {
	switch c.kind {
	case schema.Int, schema.Long:
		if v, ok := n.Int(); ok && c.kind == schema.Long {
			c.add64(uint64(v))
			return nil
		} else if ok && v == int64(int32(v)) {
			c.add32(uint32(v))
			return nil
		}
	case schema.Decimal:
		if v, ok := n.Decimal(c.precision, c.scale); ok {
			c.add64(v.LowBits())
			c.add64(uint64(v.HighBits()))
			c.n--
			return nil
		}
	default:
		return c.addFloat(n)
	}
	return c.errType()
}

func (c *column) addFloat(n *literal.Number) error {
	v, ok := n.Float(c.width * 8)
	_, whole := n.Int()
	switch {
	case !ok:
		return c.errType()
	case c.kind == schema.Double && n.Printed(v):
		c.add64(math.Float64bits(v))
	// Whoever declares a float accepts that fractions are rounded, but not that an integer changes.
	case c.kind == schema.Float && (n.Exponent || !whole && !n.Whole() || n.Survives(v, 32)):
		c.add32(math.Float32bits(float32(v)))
	default:
		return fmt.Errorf("has more digits than a %s holds; a decimal or string column would keep them", c.kind)
	}
	return nil
}
