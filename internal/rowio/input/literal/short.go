package literal

import (
	"math"
	"math/bits"
)

// The functions here read a number of one to eight characters, which are the low bytes of a word, with few branches.
// They take no more than PlainInt and PlainDouble do, and only what is also a number in JSON.

const eachByte = 0x0101010101010101

// digitsOf moves the characters after any minus to the word's high end, as digit values with zeros before them.
// others has the high bit of each that is no digit.
func digitsOf(word uint64, n int) (digits, others uint64, count int, minus uint64) {
	if byte(word) == '-' {
		minus = 1
	}
	count = n - int(minus)
	digits = (word>>(8*minus&63) ^ '0'*eachByte) << (uint(64-8*count) & 63)
	return digits, (digits&(0x7F*eachByte) + 0x76*eachByte | digits) & (0x80 * eachByte), count, minus
}

func valueOf(digits uint64) uint64 {
	digits = digits * (10<<8 + 1) >> 8 & 0x00FF00FF00FF00FF
	digits = digits * (100<<16 + 1) >> 16 & 0x0000FFFF0000FFFF
	return digits * (10000<<32 + 1) >> 32
}

// leastOf holds the least number that has so many digits without a leading zero. None has no digits.
var leastOf = [16]uint64{1 << 63, 0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7}

// ShortInt reads an integer.
func ShortInt(word uint64, n int) (int64, bool) {
	digits, others, count, minus := digitsOf(word, n)
	v := valueOf(digits)
	return int64((v ^ -minus) + minus), others == 0 && v >= leastOf[count&15] && v >= minus
}

// ShortDouble reads digits around an optional point, and returns the double's bits.
func ShortDouble(word uint64, n int) (uint64, bool) {
	digits, others, count, minus := digitsOf(word, n)
	scale := 0
	if others != 0 {
		at := uint(bits.TrailingZeros64(others)) & 56
		scale = int(7 - at/8)
		if others&(others-1) != 0 || byte(digits>>at) != '.'^'0' || scale == 0 || scale+1 >= count {
			return 0, false
		}
		before := uint64(1)<<at - 1
		digits, count = digits&before<<8|digits&^(before<<8|0xFF), count-1
	}
	v := valueOf(digits)
	least := leastOf[count&15]
	if count-scale == 1 {
		least = 0
	}
	return math.Float64bits(float64(int64(v))/powersOfTen[scale&7]) | minus<<63, v >= least
}
