package schema

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
)

// Arrow returns the schema of the record batches that hold the table's rows.
func (s *Schema) Arrow() *arrow.Schema { return arrow.NewSchema(arrowFields(s.Fields), nil) }

func arrowFields(fields []Field) []arrow.Field {
	out := make([]arrow.Field, len(fields))
	for i, f := range fields {
		out[i] = arrow.Field{Name: f.Name, Type: f.Type.Arrow(), Nullable: f.Nullable}
	}
	return out
}

var arrowTypes = [...]arrow.DataType{
	Boolean: arrow.FixedWidthTypes.Boolean, Date: arrow.FixedWidthTypes.Date32,
	Int: arrow.PrimitiveTypes.Int32, Long: arrow.PrimitiveTypes.Int64,
	Float: arrow.PrimitiveTypes.Float32, Double: arrow.PrimitiveTypes.Float64,
	String: arrow.BinaryTypes.String, Bytes: arrow.BinaryTypes.Binary,
}

// Arrow returns the one Arrow type that holds values of this type.
func (t Type) Arrow() arrow.DataType {
	switch t.Kind {
	case Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case Timestamp:
		if t.Local {
			return &arrow.TimestampType{Unit: arrow.Microsecond}
		}
		return &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	case List:
		// Spark's upsert fails on a list whose element has any other name.
		return arrow.ListOfField(arrow.Field{Name: "element", Type: t.Elem.Arrow(), Nullable: !t.ElemRequired})
	case Map:
		m := arrow.MapOf(arrow.BinaryTypes.String, t.Elem.Arrow())
		m.SetItemNullable(!t.ElemRequired)
		return m
	case Struct:
		return arrow.StructOf(arrowFields(t.Fields)...)
	default:
		return arrowTypes[t.Kind]
	}
}

func fieldsFromArrow(in []arrow.Field, depth int) ([]Field, error) {
	fields := make([]Field, len(in))
	for i, f := range in {
		t, err := typeFromArrow(f.Type, depth)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", f.Name, err)
		}
		fields[i] = Column(f.Name, t)
	}
	return fields, CheckNames(fields)
}

// TypeFromArrow returns the type that holds every value of an Arrow type, among those that survive Spark's upsert.
// Times finer than a microsecond are the exception, and Conform refuses them.
func TypeFromArrow(dt arrow.DataType) (Type, error) { return typeFromArrow(dt, 0) }

var kindsOfArrow = map[arrow.Type]Kind{
	arrow.BOOL: Boolean, arrow.INT8: Int, arrow.INT16: Int, arrow.INT32: Int, arrow.UINT8: Int, arrow.UINT16: Int,
	arrow.INT64: Long, arrow.UINT32: Long, arrow.DURATION: Long,
	arrow.FLOAT16: Float, arrow.FLOAT32: Float, arrow.FLOAT64: Double,
	arrow.DATE32: Date, arrow.DATE64: Date, arrow.TIMESTAMP: Timestamp,
	arrow.STRING: String, arrow.LARGE_STRING: String, arrow.STRING_VIEW: String, arrow.NULL: String,
	arrow.TIME32: String, arrow.TIME64: String,
	arrow.BINARY: Bytes, arrow.LARGE_BINARY: Bytes, arrow.BINARY_VIEW: Bytes, arrow.FIXED_SIZE_BINARY: Bytes,
}

func typeFromArrow(dt arrow.DataType, depth int) (Type, error) {
	if kind, ok := kindsOfArrow[dt.ID()]; ok {
		return Of(kind), nil
	}
	if depth >= MaxDepth {
		return Type{}, fmt.Errorf("it nests more than %d deep", MaxDepth)
	}
	switch dt := dt.(type) {
	case *arrow.Uint64Type:
		return DecimalOf(20, 0), nil
	case arrow.DecimalType:
		precision, scale := int(dt.GetPrecision()), int(dt.GetScale())
		return DecimalOf(precision, scale), checkDecimal(precision, scale)
	case *arrow.DictionaryType:
		return typeFromArrow(dt.ValueType, depth)
	case arrow.ExtensionType:
		if dt.ExtensionName() == uuidExtension {
			return Of(String), nil
		}
		return typeFromArrow(dt.StorageType(), depth)
	case *arrow.MapType:
		if key, err := typeFromArrow(dt.KeyType(), depth+1); err != nil || key.Kind != String {
			return Type{}, fmt.Errorf("its map has keys of type %s, and Hudi's maps have only text keys", dt.KeyType())
		}
		value, err := typeFromArrow(dt.ItemType(), depth+1)
		return MapOf(value), err
	case arrow.ListLikeType:
		elem, err := typeFromArrow(dt.Elem(), depth+1)
		return ListOf(elem), err
	case *arrow.StructType:
		if dt.NumFields() == 0 {
			return Type{}, errors.New("it is a struct with no fields")
		}
		fields, err := fieldsFromArrow(dt.Fields(), depth+1)
		return StructOf(fields...), err
	}
	return Type{}, fmt.Errorf("its type %s has no counterpart in Hudi", dt)
}

const uuidExtension = "arrow.uuid"
