package literal

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
)

// ByteFormats are the ways that text holds bytes. Escaped is DuckDB's: characters, and \xFF for a byte that is none.
var ByteFormats = []string{"base64", "hex", "escaped"}

// AppendBytes decodes text in one of ByteFormats. With none it is PostgreSQL's \x00ff, Python's b'\x00', or base64.
func AppendBytes(dst, b []byte, format string) (_ []byte, err error) {
	digits, marked := bytes.CutPrefix(b, []byte(`\x`))
	switch {
	case format == "escaped":
		return appendEscaped(dst, b)
	case format == "hex":
		if dst, err = hex.AppendDecode(dst, bytes.TrimPrefix(digits, []byte("0x"))); err != nil {
			return nil, errors.New("is not pairs of hex digits")
		}
		return dst, nil
	case format == "" && (bytes.HasPrefix(b, []byte(`b'`)) || bytes.HasPrefix(b, []byte(`b"`))):
		raw, rest, err := cutQuoted(b[1:], true)
		if err == nil && len(rest) > 0 {
			err = errors.New("has text after its closing quote")
		}
		return append(dst, raw...), err
	// PostgreSQL writes no capitals, and DuckDB's \xABcd is three bytes.
	case format == "" && marked && !bytes.ContainsAny(digits, "ABCDEF"):
		dst, err = hex.AppendDecode(dst, digits)
	default:
		dst, err = base64.RawStdEncoding.AppendDecode(dst, bytes.TrimRight(b, "="))
	}
	if err != nil {
		return nil, errors.New(`is neither base64 nor PostgreSQL's \x00ff`)
	}
	return dst, nil
}

func appendEscaped(dst, b []byte) (_ []byte, err error) {
	for {
		plain, rest, found := bytes.Cut(b, []byte(`\`))
		dst = append(dst, plain...)
		if !found {
			return dst, nil
		}
		if len(rest) >= 3 && rest[0] == 'x' {
			if dst, err = hex.AppendDecode(dst, rest[1:3]); err == nil {
				b = rest[3:]
				continue
			}
		}
		return nil, errors.New(`has a backslash that begins no byte such as \xFF`)
	}
}
