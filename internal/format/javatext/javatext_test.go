package javatext

import (
	"math"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

func TestValuesAreSpelledAsInJava(t *testing.T) {
	double := func(value float64) []byte { return AppendFloat(nil, value, 64) }
	float := func(value float32) []byte { return AppendFloat(nil, float64(value), 32) }
	decimal := func(digits int64, scale int) []byte { return AppendDecimal(nil, decimal128.FromI64(digits), scale) }
	clock := func(millis int64) []byte { return AppendClock(nil, time.UnixMilli(millis).UTC()) }
	for want, got := range map[string][]byte{
		"0.0":                     double(0),
		"-0.0":                    double(math.Copysign(0, -1)),
		"100.0":                   double(100),
		"9999999.0":               double(9999999),
		"1.0E7":                   double(1e7),
		"0.001":                   double(0.001),
		"1.0E-4":                  double(0.0001),
		"1.7976931348623157E308":  double(math.MaxFloat64),
		"NaN":                     double(math.NaN()),
		"-Infinity":               double(math.Inf(-1)),
		"1.1":                     float(1.1),
		"1.23456794E9":            float(1234567890), // Java 19 drops the last digit
		"3.4028235E38":            float(math.MaxFloat32),
		"123":                     decimal(123, 0),
		"-12.50":                  decimal(-1250, 2),
		"0.00":                    decimal(0, 2),
		"0.00000123":              decimal(123, 8),
		"1.23E-8":                 decimal(123, 10),
		"0E-7":                    decimal(0, 7),
		"1844674407370955161.6":   AppendDecimal(nil, decimal128.New(1, 0), 1),
		"1969-12-31":              AppendDate(nil, -1),
		"0001-01-01":              AppendDate(nil, -719162),
		"+10000-01-01":            AppendDate(nil, 2932897),
		"1970-01-01 00:00:00.0":   clock(0),
		"1970-01-01 00:00:01.12":  clock(1120),
		"1969-12-31 23:59:59.999": clock(-1),
	} {
		if string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
