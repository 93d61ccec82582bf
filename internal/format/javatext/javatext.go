// Package javatext spells values as Java prints them, which is how Hudi has them in keys, paths and promoted columns.
package javatext

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// AppendDate follows LocalDate.toString.
func AppendDate(dst []byte, days int64) []byte {
	date := time.Unix(days*24*60*60, 0).UTC()
	if date.Year() > 9999 {
		dst = append(dst, '+')
	}
	return date.AppendFormat(dst, time.DateOnly)
}

// AppendClock follows java.sql.Timestamp.toString in the time's zone. Hudi gives it whole milliseconds.
func AppendClock(dst []byte, at time.Time) []byte {
	dst = at.AppendFormat(dst, time.DateTime+".999")
	if at.Nanosecond() < int(time.Millisecond) {
		dst = append(dst, ".0"...)
	}
	return dst
}

// AppendDecimal follows BigDecimal.toString.
func AppendDecimal(dst []byte, value decimal128.Num, scale int) []byte {
	if value.Sign() < 0 {
		dst, value = append(dst, '-'), value.Negate()
	}
	var buf [40]byte
	digits := strconv.AppendUint(buf[:0], value.LowBits(), 10)
	if value.HighBits() != 0 {
		digits = value.BigInt().Append(nil, 10)
	}
	exponent := len(digits) - 1 - scale
	switch {
	case scale == 0:
		return append(dst, digits...)
	case exponent < -6:
		return appendScientific(dst, digits, exponent)
	}
	return appendPlain(dst, digits, exponent)
}

// AppendFloat follows Double.toString and Float.toString of Java 8 to 18.
func AppendFloat(dst []byte, value float64, bits int) []byte {
	if math.IsNaN(value) {
		return append(dst, "NaN"...)
	}
	if math.Signbit(value) {
		dst, value = append(dst, '-'), -value
	}
	if math.IsInf(value, 0) {
		return append(dst, "Infinity"...)
	}
	digits, exponent := floatDigits(value, bits)
	if exponent >= -3 && exponent < 7 {
		return appendPlain(dst, digits, exponent)
	}
	if len(digits) == 1 {
		digits = append(digits, '0')
	}
	return appendScientific(dst, digits, exponent)
}

// floatDigits returns the digits of a number and the power of ten of the first. They are the fewest that
// identify it, except that Java prints a whole number below 2^63 to about the width of its rounding error.
func floatDigits(value float64, bits int) (digits []byte, exponent int) {
	if value >= 1 && value < 1<<63 && value == math.Trunc(value) {
		precision := 53
		if bits == 32 {
			precision = 24
		}
		unit := uint64(1)
		for slack := math.Ilogb(value) - precision - 1; slack > 0 && unit*10 <= 1<<slack; {
			unit *= 10
		}
		digits = strconv.AppendUint(nil, (uint64(value)+unit/2)/unit*unit, 10)
		return bytes.TrimRight(digits, "0"), len(digits) - 1
	}
	mantissa, power, _ := strings.Cut(strconv.FormatFloat(value, 'e', -1, bits), "e")
	exponent, _ = strconv.Atoi(power)
	return []byte(strings.Replace(mantissa, ".", "", 1)), exponent
}

// appendPlain writes at least one digit on each side of the point.
func appendPlain(dst, digits []byte, exponent int) []byte {
	if exponent < 0 {
		return append(append(dst, "0.00000"[:1-exponent]...), digits...)
	}
	for len(digits) < exponent+2 {
		digits = append(digits, '0')
	}
	dst = append(append(dst, digits[:exponent+1]...), '.')
	return append(dst, digits[exponent+1:]...)
}

func appendScientific(dst, digits []byte, exponent int) []byte {
	dst = append(dst, digits[0])
	if len(digits) > 1 {
		dst = append(append(dst, '.'), digits[1:]...)
	}
	return strconv.AppendInt(append(dst, 'E'), int64(exponent), 10)
}

// Hash follows String.hashCode.
func Hash(text string) (sum int32) {
	for _, r := range text {
		if utf16.RuneLen(r) == 2 {
			var high rune
			high, r = utf16.EncodeRune(r)
			sum = 31*sum + high
		}
		sum = 31*sum + r
	}
	return sum
}
