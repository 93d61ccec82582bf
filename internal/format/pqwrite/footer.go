package pqwrite

import (
	"encoding/binary"

	"github.com/hudictl/hudictl/internal/format/schema"
)

// Magic begins and ends a file.
const Magic = "PAR1"

// CreatedBy has the form that Java's reader must be able to parse before it trusts statistics and delta encodings.
const CreatedBy = "hudictl version 1.0.0 (build 1)"

// RowGroup has a chunk for each leaf, with its offset in the file. They lie in order, without gaps.
type RowGroup struct {
	Rows   int64
	Chunks []Chunk
}

// Property is an entry of the footer's key-value metadata.
type Property struct {
	Key   string
	Value []byte
}

// AppendFooter appends all that follows a file's last row group.
func (l *Layout) AppendFooter(dst []byte, name string, groups []RowGroup, properties []Property) []byte {
	t := &thrift{out: dst}
	t.int32(1, 1)
	t.list(2, thriftStruct, 1+countElements(l.fields))
	t.element(func() {
		t.string(4, name)
		t.int32(5, int32(len(l.fields)))
	})
	for i := range l.fields {
		t.schemaElements(&l.fields[i])
	}
	var rows int64
	for _, g := range groups {
		rows += g.Rows
	}
	t.int64(3, rows)
	t.list(4, thriftStruct, len(groups))
	for _, g := range groups {
		t.element(func() { t.rowGroup(l, g) })
	}
	t.list(5, thriftStruct, len(properties))
	for _, p := range properties {
		t.element(func() {
			t.string(1, p.Key)
			t.binary(2, p.Value)
		})
	}
	t.string(6, CreatedBy)
	t.list(7, thriftStruct, len(l.leaves))
	for range l.leaves {
		t.element(func() { t.structure(1, noFields) }) // each type's own order
	}
	t.stop()
	return append(binary.LittleEndian.AppendUint32(t.out, uint32(len(t.out)-len(dst))), Magic...)
}

func (t *thrift) rowGroup(l *Layout, g RowGroup) {
	var size, rawSize int64
	t.list(1, thriftStruct, len(g.Chunks))
	for i := range g.Chunks {
		c := &g.Chunks[i]
		size, rawSize = size+c.Size, rawSize+c.rawSize
		t.element(func() {
			t.int64(2, c.Offset)
			t.structure(3, func() { t.chunk(l.leaves[i], c) })
		})
	}
	t.int64(2, rawSize)
	t.int64(3, g.Rows)
	t.int64(5, g.Chunks[0].Offset)
	t.int64(6, size)
}

func (t *thrift) chunk(leaf *leaf, c *Chunk) {
	const snappy = 1
	type pages struct {
		kind     int32
		encoding encoding
		count    int32
	}
	counts := []pages{{dictionaryPage, plainEncoding, 1}, {dataPage, c.encoding, c.pages}}
	if c.dictionarySize == 0 {
		counts = counts[1:]
	}
	t.int32(1, int32(leaf.physical))
	t.list(2, thriftInt32, len(counts)+1)
	t.number(int64(runLengthEncoding))
	for _, p := range counts {
		t.number(int64(p.encoding))
	}
	t.list(3, thriftBinary, len(leaf.path))
	for _, name := range leaf.path {
		t.length(len(name))
		t.out = append(t.out, name...)
	}
	t.int32(4, snappy)
	t.int64(5, c.slots)
	t.int64(6, c.rawSize)
	t.int64(7, c.Size)
	t.int64(9, c.Offset+c.dictionarySize)
	if c.dictionarySize > 0 {
		t.int64(11, c.Offset)
	}
	t.structure(12, func() {
		t.int64(3, c.nulls)
		if c.least != nil {
			t.binary(5, c.greatest)
			t.binary(6, c.least)
		}
	})
	t.list(13, thriftStruct, len(counts))
	for _, p := range counts {
		t.element(func() {
			t.int32(1, p.kind)
			t.int32(2, int32(p.encoding))
			t.int32(3, p.count)
		})
	}
}

func countElements(nodes []node) (n int) {
	for i := range nodes {
		n += 1 + countElements(nodes[i].children)
		if nodes[i].repeatedGroup() != "" {
			n++
		}
	}
	return n
}

func (t *thrift) schemaElements(n *node) {
	const required, optional, repeated = 0, 1, 2
	t.element(func() {
		if n.leaf != nil {
			t.int32(1, int32(n.leaf.physical))
			if n.leaf.physical == fixedType {
				t.int32(2, int32(n.leaf.width))
			}
		}
		if n.optional {
			t.int32(3, optional)
		} else {
			t.int32(3, required)
		}
		t.string(4, n.name)
		if n.repeatedGroup() != "" {
			t.int32(5, 1)
		} else if n.leaf == nil {
			t.int32(5, int32(len(n.children)))
		}
		t.annotation(n.typ)
	})
	if group := n.repeatedGroup(); group != "" {
		t.element(func() {
			t.int32(3, repeated)
			t.string(4, group)
			t.int32(5, int32(len(n.children)))
		})
	}
	for i := range n.children {
		t.schemaElements(&n.children[i])
	}
}

// annotation writes a type's meaning twice, as the old converted type and as the logical type.
func (t *thrift) annotation(typ schema.Type) {
	simple := func(converted int32, logical byte) {
		t.int32(6, converted)
		t.structure(10, func() { t.structure(logical, noFields) })
	}
	switch typ.Kind {
	case schema.String:
		if typ.Symbols != nil {
			simple(4, 4)
		} else {
			simple(0, 1)
		}
	case schema.Map:
		simple(1, 2)
	case schema.List:
		simple(3, 3)
	case schema.Date:
		simple(6, 6)
	case schema.Decimal:
		t.int32(6, 5)
		t.int32(7, int32(typ.Scale))
		t.int32(8, int32(typ.Precision))
		t.structure(10, func() {
			t.structure(5, func() {
				t.int32(1, int32(typ.Scale))
				t.int32(2, int32(typ.Precision))
			})
		})
	case schema.Timestamp:
		converted, unit := int32(10), byte(2)
		if typ.Millis {
			converted, unit = 9, 1
		}
		t.int32(6, converted)
		t.structure(10, func() {
			t.structure(8, func() {
				t.bool(1, !typ.Local)
				t.structure(2, func() { t.structure(unit, noFields) })
			})
		})
	default:
	}
}
