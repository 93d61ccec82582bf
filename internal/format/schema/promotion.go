package schema

import (
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/fault"
)

// MayChange reports whether a promotion can change a value, as one from long to double can.
func MayChange(from, to Type) bool {
	switch {
	case from.Kind == Struct && to.Kind == Struct:
		return slices.ContainsFunc(from.Fields, func(f Field) bool {
			i, ok := to.Find(f.Name)
			return ok && MayChange(f.Type, to.Fields[i].Type)
		})
	case from.Elem != nil && to.Elem != nil:
		return MayChange(*from.Elem, *to.Elem)
	}
	return from.Kind == Int && to.Kind == Float || from.Kind == Long && (to.Kind == Float || to.Kind == Double) ||
		from.Kind == Bytes && to.Kind == String
}

// Promote returns the values of a column in its wider type, which must keep each.
func Promote(values arrow.Array, from, to Field) (arrow.Array, error) {
	if err := CheckPromotion(values, from, to); err != nil {
		return nil, err
	}
	promoted, err := Conform(values, to.Type)
	if err != nil {
		return nil, fmt.Errorf("column %s: %w", to.Name, err)
	}
	return promoted, nil
}

// CheckPromotion refuses the values of a column if its wider type would change one.
func CheckPromotion(values arrow.Array, from, to Field) error {
	if !MayChange(from.Type, to.Type) {
		return nil
	}
	for i := range values.Len() {
		if change := changeOf(values, i, to.Type); change != "" {
			return fault.BadInput.New("value_would_change",
				"column %s cannot widen from %s to %s, since %s: "+
					"give it only values of type %[2]s, and put the others in a new column",
				from.Name, from.Type, to.Type, change)
		}
	}
	return nil
}

// changeOf says what a promotion does to one value, or nothing if it keeps it.
func changeOf(values arrow.Array, i int, to Type) string {
	if values.IsNull(i) {
		return ""
	}
	switch values := values.(type) {
	case *array.Int32:
		return roundingOf(int64(values.Value(i)), to.Kind)
	case *array.Int64:
		return roundingOf(values.Value(i), to.Kind)
	case *array.Binary:
		if to.Kind == String && !utf8.Valid(values.Value(i)) {
			return "it has bytes that are not text"
		}
	case *array.Map:
		return changeOfElements(values, values.Items(), i, *to.Elem)
	case *array.List:
		return changeOfElements(values, values.ListValues(), i, *to.Elem)
	case *array.Struct:
		for j, field := range values.DataType().(*arrow.StructType).Fields() {
			if k, ok := to.Find(field.Name); ok {
				if change := changeOf(values.Field(j), i, to.Fields[k].Type); change != "" {
					return change
				}
			}
		}
	}
	return ""
}

func changeOfElements(lists array.ListLike, elements arrow.Array, i int, to Type) string {
	for j, end := lists.ValueOffsets(i); j < end; j++ {
		if change := changeOf(elements, int(j), to); change != "" {
			return change
		}
	}
	return ""
}

// HoldsAllUpTo reports whether a float or a double holds a whole number, and all that are nearer to zero.
func HoldsAllUpTo(kind Kind, n int64) bool {
	limit := int64(1) << 53
	if kind == Float {
		limit = 1 << 24
	}
	return -limit <= n && n <= limit
}

// roundingOf says how a float or a double would round n, or nothing. A large number such as 10^18 counts as kept if
// both its exact and its shortest digits stay the same.
func roundingOf(n int64, to Kind) string {
	if to != Float && to != Double || HoldsAllUpTo(to, n) {
		return ""
	}
	wide, bits := float64(n), 64
	if to == Float {
		wide, bits = float64(float32(n)), 32
	}
	for _, digits := range []int{-1, 0} {
		if text := strconv.FormatFloat(wide, 'f', digits, bits); text != strconv.FormatInt(n, 10) {
			return fmt.Sprintf("its value %d would become %s", n, text)
		}
	}
	return ""
}
