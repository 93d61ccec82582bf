// Package fuzztest holds what every fuzz target asserts of a parser, whatever its bytes: no panic, no hang,
// no allocation out of proportion to them, and an error that names the object.
package fuzztest

import (
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

// A parser may allocate its buffers, and a fixed multiple of what it is given.
const (
	bufferBytes = 128 << 20
	expansion   = 2048
)

// patience bounds a seed. While it fuzzes, Go itself gives up on an input after 10 s.
const patience = 2 * time.Minute

// Bounded runs a parser of size bytes. Nothing else may run meanwhile, as all allocations count.
func Bounded(t testing.TB, size int, parse func()) {
	t.Helper()
	watchdog := time.AfterFunc(patience, func() {
		debug.SetTraceback("all")
		panic(t.Name() + " hangs")
	})
	defer watchdog.Stop()
	before := allocated()
	parse()
	if used := allocated() - before; used > bufferBytes+expansion*uint64(size) {
		t.Fatalf("%d bytes made it allocate %d MiB", size, used>>20)
	}
}

// Read is Bounded for a parser whose errors name an object. It returns the error.
func Read(t testing.TB, object string, size int, parse func() error) (err error) {
	t.Helper()
	Bounded(t, size, func() { err = parse() })
	if err != nil && !strings.Contains(err.Error(), object) {
		t.Fatalf("the error does not name %s: %v", object, err)
	}
	return err
}

// hugeLengths spells about 2^28 in the ways of Parquet, Thrift, Avro and Java.
var hugeLengths = []string{
	"\xfe\xff\xff\xff\x01", "\xff\xff\xff\xff\x01", "\xfc\xff\xff\xff\x7f", "\xff\xff\xff\x0f", "\x0f\xff\xff\xff",
}

// Lengths puts a huge length at each place in the data, or at a sample of them, over its bytes and in the place of one.
// Random changes take long to find what this finds at once.
func Lengths(t *testing.T, data []byte, check func(*testing.T, []byte)) {
	t.Helper()
	var damaged []byte
	defer func() {
		if t.Failed() {
			t.Logf("the input: %q", damaged)
		}
	}()
	stride := 7
	if testenv.Full() {
		stride = 1
	}
	for at := 0; at < len(data); at += stride {
		for _, length := range hugeLengths {
			for _, replaced := range []int{1, len(length)} {
				damaged = slices.Concat(data[:at], []byte(length), data[min(at+replaced, len(data)):])
				check(t, damaged)
			}
		}
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
