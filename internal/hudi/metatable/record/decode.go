package record

import (
	"encoding/binary"
	"math"
	"slices"
)

// decoder reads an Avro datum. Once bad is set it reads zeros.
type decoder struct {
	data []byte
	bad  bool
}

func (d *decoder) fail() { d.data, d.bad = nil, true }

func (d *decoder) long() int64 {
	value, n := binary.Varint(d.data)
	if n <= 0 {
		d.fail()
		return 0
	}
	d.data = d.data[n:]
	return value
}

func (d *decoder) next(n int64) []byte {
	if n < 0 || n > int64(len(d.data)) {
		d.fail()
		return make([]byte, 8)
	}
	taken := d.data[:n]
	d.data = d.data[n:]
	return taken
}

var nothing = &shape{kind: "null"}

// branch returns the shape of the next value, which for a union is that of the branch it takes.
func (d *decoder) branch(s *shape) *shape {
	if s.kind == "union" {
		if i := d.long(); i >= 0 && i < int64(len(s.parts)) {
			s = s.parts[i].shape
		} else {
			d.fail()
		}
	}
	if d.bad {
		return nothing
	}
	return s
}

// items calls read for each item of a map or an array.
func (d *decoder) items(read func()) {
	for count := d.long(); count != 0; count = d.long() {
		if count < 0 {
			count = -count
			d.long() // the block's size
		}
		if count < 0 || count > int64(len(d.data)) {
			d.fail()
		}
		for ; count > 0 && !d.bad; count-- {
			read()
		}
	}
}

// scalar reads a primitive, and passes over any other value.
func (d *decoder) scalar(s *shape) (v Value) {
	s = d.branch(s)
	switch s.kind {
	case "boolean":
		v.Int = int64(d.next(1)[0] & 1)
	case "int", "long":
		v.Int = d.long()
	case "float":
		v.Float = float64(math.Float32frombits(binary.LittleEndian.Uint32(d.next(4))))
	case "double":
		v.Float = math.Float64frombits(binary.LittleEndian.Uint64(d.next(8)))
	case "bytes", "string":
		v.Text = string(d.next(d.long()))
	case "record":
		for _, field := range s.parts {
			d.scalar(field.shape)
		}
	case "map", "array":
		d.items(func() {
			if s.kind == "map" {
				d.next(d.long())
			}
			d.scalar(s.parts[0].shape)
		})
	case "union":
		d.fail()
	}
	return v
}

// fields returns the fields of the next value, which is a record or null.
func (d *decoder) fields(s *shape) []part {
	s = d.branch(s)
	if s.kind != "record" && s.kind != "null" {
		d.fail()
		return nil
	}
	return s.parts
}

func (d *decoder) record(s *shape, r *Record) {
	for _, field := range s.parts {
		switch field.name {
		case "type":
			r.Type = Type(d.scalar(field.shape).Int)
		case "filesystemMetadata":
			r.Files = d.files(d.branch(field.shape))
		case "ColumnStatsMetadata":
			r.Stats = d.stats(d.fields(field.shape))
		default:
			d.scalar(field.shape)
		}
	}
}

func (d *decoder) files(s *shape) map[string]FileInfo {
	if s.kind != "map" {
		d.scalar(s)
		return nil
	}
	files := map[string]FileInfo{}
	d.items(func() {
		name, info := string(d.next(d.long())), FileInfo{}
		for _, field := range d.fields(s.parts[0].shape) {
			switch value := d.scalar(field.shape); field.name {
			case "size":
				info.Size = value.Int
			case "isDeleted":
				info.Deleted = value.Int != 0
			}
		}
		files[name] = info
	})
	return files
}

func (d *decoder) stats(fields []part) *Stats {
	if fields == nil {
		return nil
	}
	stats := new(Stats)
	for _, field := range fields {
		switch into := statsField(stats, field.name).(type) {
		case *string:
			*into = d.scalar(field.shape).Text
		case *int64:
			*into = d.scalar(field.shape).Int
		case *bool:
			*into = d.scalar(field.shape).Int != 0
		case *Value:
			*into = d.wrapped(d.branch(field.shape))
		case *ValueType:
			*into = d.valueType(d.fields(field.shape))
		default:
			d.scalar(field.shape)
		}
	}
	return stats
}

func (d *decoder) wrapped(s *shape) (v Value) {
	if wrapper := slices.Index(wrapperNames[:], s.name); wrapper > 0 && len(s.parts) == 1 {
		v = d.scalar(s.parts[0].shape)
		v.Wrapper = Wrapper(wrapper)
	} else if s.kind != "null" {
		d.fail() // to take it for null would hide rows
	}
	return v
}

func (d *decoder) valueType(fields []part) (t ValueType) {
	for _, field := range fields {
		switch value := d.scalar(field.shape); field.name {
		case "typeOrdinal":
			t.Ordinal = Ordinal(value.Int)
		case "additionalInfo":
			t.Info = value.Text
		}
	}
	return t
}
