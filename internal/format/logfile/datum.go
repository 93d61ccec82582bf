package logfile

import (
	"encoding/binary"
	"math"
)

// datum reads an Avro record, of which data is the unread part. Once bad is set it reads zeros.
type datum struct {
	data []byte
	bad  bool
}

func (d *datum) fail() { d.data, d.bad = nil, true }

func (d *datum) long() int64 {
	if len(d.data) > 0 && d.data[0] < 0x80 {
		n := int64(d.data[0])
		d.data = d.data[1:]
		return n>>1 ^ -(n & 1)
	}
	n, size := binary.Varint(d.data)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.data = d.data[size:]
	return n
}

func (d *datum) fixed(n int64) []byte {
	if uint64(n) > uint64(len(d.data)) {
		d.fail()
		return nil
	}
	value := d.data[:n]
	d.data = d.data[n:]
	return value
}

func (d *datum) bytes() []byte { return d.fixed(d.long()) }

// sized reads a fixed of that size, or with 0 a bytes.
func (d *datum) sized(size int) []byte {
	if size == 0 {
		return d.bytes()
	}
	return d.fixed(int64(size))
}

func (d *datum) boolean() bool { return d.long() != 0 }

func (d *datum) float() float32 {
	if value := d.fixed(4); !d.bad {
		return math.Float32frombits(binary.LittleEndian.Uint32(value))
	}
	return 0
}

func (d *datum) double() float64 {
	if value := d.fixed(8); !d.bad {
		return math.Float64frombits(binary.LittleEndian.Uint64(value))
	}
	return 0
}

// present reads the branch of a union of null and one type.
func (d *datum) present(nullBranch int64) bool {
	branch := d.long()
	if uint64(branch) > 1 {
		d.fail()
	}
	return branch != nullBranch && !d.bad
}

// items runs a step for each item of an array or a map.
func (d *datum) items(item step) {
	for count := d.long(); count != 0; count = d.long() {
		if count < 0 {
			count = -count
			d.long() // the size of the run, for readers that skip
		}
		if uint64(count) > uint64(len(d.data)) {
			d.fail()
		}
		for ; count > 0 && !d.bad; count-- {
			item(d)
		}
	}
}
