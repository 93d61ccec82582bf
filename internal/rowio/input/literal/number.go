package literal

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// maxDigits is more than any type holds. Digits past it only decide rounding.
const maxDigits = 48

// Number is a number as it was written. Its value is digits × 10^exp.
type Number struct {
	digits [maxDigits]byte // without leading or trailing zeros
	count  int
	exp    int
	neg    bool
	nan    bool

	Special  bool // NaN or an infinity
	Exponent bool // written with one
	Mark     bool // written with a decimal mark
	Scale    int  // digits written after the mark
	Grouped  bool // written with thousands separators
	// Code is set for what is as likely a code as a quantity: 007, +4930123 or 123 456.
	Code bool
}

// Scan reads a number whose decimal mark is '.' or ','; the other may separate thousands.
func (n *Number) Scan(b []byte, mark byte) bool {
	*n = Number{}
	plus := len(b) > 0 && b[0] == '+'
	switch {
	case plus:
		b = b[1:]
	case len(b) > 0 && b[0] == '-':
		b, n.neg = b[1:], true
	default:
		b, n.neg = bytes.CutPrefix(b, []byte("\u2212"))
	}
	if len(b) == 0 || !isDigit(b[0]) && b[0] != mark {
		n.nan = oneOf(b, "nan")
		n.Special = n.nan || oneOf(b, "inf", "infinity")
		return n.Special
	}
	b, whole, ok := n.scanWhole(b, mark)
	if len(b) > 0 && b[0] == mark {
		n.Mark = true
		b, n.Scale = n.scanDigits(b[1:])
		n.exp -= n.Scale
	}
	if len(b) > 1 && b[0]|0x20 == 'e' {
		power, err := strconv.ParseInt(string(b[1:]), 10, 16)
		ok = ok && err == nil && !n.Grouped
		b, n.exp, n.Exponent = nil, n.exp+int(power), true
	}
	for n.count > 0 && n.digits[n.count-1] == '0' {
		n.count--
		n.exp++
	}
	if n.count == 0 {
		n.exp = 0
	}
	n.Code = n.Code || plus && !n.Mark
	return ok && len(b) == 0 && whole+n.Scale > 0
}

func (n *Number) scanDigits(b []byte) (rest []byte, count int) {
	for ; count < len(b) && isDigit(b[count]); count++ {
		switch c := b[count]; {
		case n.count == maxDigits:
			n.exp++
			if c != '0' {
				n.digits[maxDigits-1] |= 1
			}
		case n.count > 0 || c != '0':
			n.digits[n.count] = c
			n.count++
		}
	}
	return b[count:], count
}

// scanWhole reads the digits before the mark. Groups have three digits, or two before the last as in India.
func (n *Number) scanWhole(b []byte, mark byte) (rest []byte, first int, ok bool) {
	zero := b[0] == '0'
	b, first = n.scanDigits(b)
	n.Code = zero && first > 1
	separator := groupSeparator(b, mark)
	if separator == "" {
		return b, first, true
	}
	n.Grouped, n.Code = true, separator == " "
	size := 0
	for len(b) > len(separator) && string(b[:len(separator)]) == separator {
		if b, size = n.scanDigits(b[len(separator):]); size != 3 && (size != 2 || separator != "," || first > 2) {
			return b, first, false
		}
	}
	return b, first, size == 3 && first <= 3 && !zero
}

func groupSeparator(b []byte, mark byte) string {
	if len(b) < 4 || b[0] == mark {
		return ""
	}
	for _, s := range [...]string{",", ".", " ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"} {
		if string(b[:len(s)]) == s {
			return s
		}
	}
	return ""
}

// Whole reports whether the number is written as an integer.
func (n *Number) Whole() bool {
	return !n.Mark && !n.Exponent && !n.Special && (n.count > 0 || !n.neg)
}

// WholeDigits counts the digits of the value before its decimal mark.
func (n *Number) WholeDigits() int { return max(0, n.count+n.exp) }

// Int returns the value if it is an integer that 64 bits hold, however it is written.
func (n *Number) Int() (int64, bool) {
	if n.Special || n.exp < 0 || n.count+n.exp > 19 {
		return 0, false
	}
	v := n.mantissa()
	for range n.exp {
		v *= 10
	}
	if n.neg {
		return -int64(v), v <= 1<<63
	}
	return int64(v), v <= math.MaxInt64
}

func (n *Number) mantissa() (v uint64) {
	for _, c := range n.digits[:n.count] {
		v = v*10 + uint64(c-'0')
	}
	return v
}

// Float returns the nearest float of 32 or 64 bits, and false if the number is beyond that type's range.
func (n *Number) Float(size int) (v float64, ok bool) {
	switch {
	case n.nan:
		return math.NaN(), true
	case n.Special:
		v, ok = math.Inf(1), true
	case n.count == 0:
		ok = true
	case size == 64 && n.count <= 15 && n.exp <= 0 && -n.exp < len(powersOfTen):
		v, ok = float64(n.mantissa())/powersOfTen[-n.exp], true
	default:
		text := append(make([]byte, 0, 64), n.digits[:n.count]...)
		text = strconv.AppendInt(append(text, 'e'), int64(n.exp), 10)
		var err error
		v, err = strconv.ParseFloat(string(text), size)
		ok = err == nil && v != 0
	}
	if n.neg {
		v = -v
	}
	return v, ok
}

// Survives reports whether v, the result of Float, gives back every digit that was written.
func (n *Number) Survives(v float64, size int) bool {
	if n.count == 0 || size == 64 && n.count <= 15 && n.exp > -300 {
		return true
	}
	var buf [64]byte
	for _, precision := range [...]int{-1, n.count - 1} {
		text := strconv.AppendFloat(buf[:0], math.Abs(v), 'e', precision, size)
		text = text[:bytes.IndexByte(text, 'e')]
		if text[0] == n.digits[0] && bytes.Equal(text[min(2, len(text)):], n.digits[1:n.count]) {
			return true
		}
	}
	return false
}

// Printed reports whether the number is the double v as some program prints it. They differ by one in the 17th digit.
func (n *Number) Printed(v float64) bool {
	if n.Survives(v, 64) {
		return true
	}
	if n.count != 17 || n.exp >= 0 && !n.Exponent {
		return false
	}
	text := strconv.FormatFloat(math.Abs(v), 'e', 16, 64)
	digits, _ := strconv.ParseUint(text[:1]+text[2:18], 10, 64)
	return max(digits, n.mantissa())-min(digits, n.mantissa()) == 1
}

// Double returns the value if a double holds it with nothing lost. An integer that is too large
// for its neighbours to be held as well does not count: it is an identifier.
func (n *Number) Double() (float64, bool) {
	v, ok := n.Float(64)
	return v, ok && (n.Survives(v, 64) || n.Exponent && n.Printed(v)) && (!n.Whole() || math.Abs(v) <= 1<<53)
}

// Decimal returns the value × 10^scale, if that is an integer of at most precision digits.
func (n *Number) Decimal(precision, scale int) (decimal128.Num, bool) {
	zeros := n.exp + scale
	if n.Special || zeros < 0 || n.count > 0 && n.count+zeros > precision {
		return decimal128.Num{}, false
	}
	var v decimal128.Num
	if n.count <= 19 {
		v = decimal128.FromU64(n.mantissa())
	} else {
		for _, c := range n.digits[:n.count] {
			v = v.IncreaseScaleBy(1).Add(decimal128.FromU64(uint64(c - '0')))
		}
	}
	v = v.IncreaseScaleBy(int32(zeros))
	if n.neg {
		v = v.Negate()
	}
	return v, true
}

// cut drops the digits past so many decimals, and returns the sign of what it dropped.
func (n *Number) cut(scale int) (lost int) {
	drop := -scale - n.exp
	if drop <= 0 {
		return 0
	}
	lost = min(n.count, 1)
	if n.neg {
		lost = -lost
	}
	n.count, n.exp = max(n.count-drop, 0), -scale
	return lost
}

// powersOfTen are those that a double holds exactly, so that one division rounds correctly.
var powersOfTen = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

// PlainInt reads the commonest integers quickly: up to 18 digits after an optional minus, with no leading zero.
func PlainInt(b []byte) (v int64, ok bool) {
	neg := len(b) > 1 && b[0] == '-'
	if neg {
		b = b[1:]
	}
	if len(b) == 0 || len(b) > 18 || b[0] == '0' && (neg || len(b) > 1) {
		return 0, false
	}
	for _, c := range b {
		if !isDigit(c) {
			return 0, false
		}
		v = v*10 + int64(c-'0')
	}
	if neg {
		v = -v
	}
	return v, true
}

// PlainDouble reads the commonest fractions quickly: digits around an optional point, with no leading zero.
// It takes only what Number.Double would.
func PlainDouble(b []byte) (v float64, ok bool) {
	neg := len(b) > 1 && b[0] == '-'
	if neg {
		b = b[1:]
	}
	if len(b) == 0 || len(b) > len(powersOfTen) || !isDigit(b[0]) || len(b) > 1 && b[0] == '0' && b[1] != '.' {
		return 0, false
	}
	mantissa, scale := uint64(0), -1
	for i, c := range b {
		switch {
		case isDigit(c) && mantissa < 1e17:
			mantissa = mantissa*10 + uint64(c-'0')
		case c == '.' && scale < 0:
			scale = len(b) - i - 1
		default:
			return 0, false
		}
	}
	if mantissa < 1e15 {
		v, ok = float64(mantissa)/powersOfTen[max(scale, 0)], true
	} else if scale > 0 {
		v, ok = divide(mantissa, scale)
	}
	if neg {
		v = -v
	}
	return v, ok
}

var powersOfFive = func() (powers [len(powersOfTen)]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 5 * powers[i-1]
	}
	return powers
}()

// divide returns the double nearest to mantissa / 10^scale, and whether it gives the mantissa back.
// For the 17 digits that programs print it is several times as fast as parsing and printing again.
func divide(mantissa uint64, scale int) (float64, bool) {
	five := powersOfFive[scale]
	up, down := bits.LeadingZeros64(mantissa)-2, bits.LeadingZeros64(five)
	quotient, remainder := bits.Div64(mantissa<<up, 0, five<<down) // 62 or 63 bits
	rounded := float64(int64(quotient | min(remainder, 1)))
	// The error, in halves of the last digit, is |rounded - exact quotient| × divisor / 2^(63+up).
	off := int64(uint64(rounded) - quotient)
	worst, _ := bits.Mul64(uint64(max(off, 1-off)), five<<down)
	return math.Ldexp(rounded, down-up-64-scale), 2*(worst+1) <= 1<<up
}
