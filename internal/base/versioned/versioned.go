// Package versioned reads the JSON documents that hudictl stores for itself. Each has a "format" number,
// and one of a later release is refused rather than misread.
package versioned

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/hudictl/hudictl/internal/base/fault"
)

// Decode reads a document whose format is at most newest, and runs its Validate method if it has one.
// The name is for messages.
func Decode(name string, data []byte, newest int, document any) error {
	var header struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return fault.Damaged(name, err)
	}
	if header.Format < 1 {
		return fault.Damaged(name, errors.New("it has no format version"))
	}
	if header.Format > newest {
		return fault.Refused.New("newer_format",
			"%s has format %d, and this hudictl reads up to %d: use a newer release", name, header.Format, newest)
	}
	// A field that is not known has a damaged name. Passing over it would drop what it holds.
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(document)
	if checked, ok := document.(interface{ Validate() error }); ok && err == nil {
		err = checked.Validate()
	}
	if err != nil {
		return fault.Damaged(name, err)
	}
	return nil
}
