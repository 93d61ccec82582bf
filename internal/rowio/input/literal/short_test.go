package literal

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"
)

func TestShortNumbersAreThePlainOnes(t *testing.T) {
	const characters = "0001234567899..--/:e\xb0"
	rng := rand.New(rand.NewPCG(1, 1))
	for range 300_000 {
		var whole [8]byte
		for i := range whole {
			whole[i] = characters[rng.IntN(len(characters)-rng.IntN(9))]
		}
		word, text := binary.LittleEndian.Uint64(whole[:]), whole[:1+rng.IntN(8)]
		integer, isInteger := PlainInt(text)
		if got, ok := ShortInt(word, len(text)); ok != isInteger || ok && got != integer {
			t.Fatalf("ShortInt of %q gives %d, %t", text, got, ok)
		}
		double, isDouble := PlainDouble(text)
		if got, ok := ShortDouble(word, len(text)); ok != (isDouble && text[len(text)-1] != '.') ||
			ok && got != math.Float64bits(double) {
			t.Fatalf("ShortDouble of %q gives %v, %t", text, math.Float64frombits(got), ok)
		}
	}
}

func TestPlainTimesAreThoseThatScanReads(t *testing.T) {
	const characters = "0123456789:-. Z/;\xb0"
	rng := rand.New(rand.NewPCG(2, 2))
	var times PlainTimes
	accepted := 0
	for range 100_000 {
		text := []byte("2024-02-29T19:59:09.123456Z")[:19+rng.IntN(9)]
		for range rng.IntN(3) {
			text[rng.IntN(len(text))] = characters[rng.IntN(len(characters))]
		}
		got, ok := times.Read(text)
		if !ok {
			continue
		}
		accepted++
		var s Stamp
		scanned := s.Scan(text)
		if days, _ := s.Days(UnknownOrder); !scanned || got != days*secondsADay*1e6+s.Nanos/1000 || s.Offset != 0 {
			t.Fatalf("%q gives %d, and Scan %+v, %t", text, got, s, scanned)
		}
	}
	if accepted < 30_000 {
		t.Errorf("only %d times were accepted", accepted)
	}
}
