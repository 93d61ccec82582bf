package timeline

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/hudictl/hudictl/internal/format/avsc"
)

// Decode reads the content of a timeline file into a pointer to one of this package's records.
// Fields are matched by name, so it reads the records of any release of Hudi.
func Decode(data []byte, record any) error {
	if commit, ok := record.(*Commit); ok && !bytes.HasPrefix(data, avroMagic) {
		// An empty file is an error. Hudi reads it as a commit of nothing, but a file cut short looks the same.
		return json.Unmarshal(data, commit)
	}
	return decodeContainer(data, record)
}

// Encode returns the content of a timeline file of a table of that version, given a pointer to its record.
// Equal records give equal bytes only by chance: maps are written in any order.
func Encode(record any, tableVersion int) ([]byte, error) {
	const firstWithAvroCommits = 8
	if commit, ok := record.(*Commit); ok && tableVersion < firstWithAvroCommits {
		return json.MarshalIndent(commit, "", "  ")
	}
	schema, versioned := encodable(record)
	if schema == nil {
		return nil, fmt.Errorf("%T is not a timeline record that can be written", record)
	}
	var out bytes.Buffer
	writer, err := ocf.NewWriter(&out, schema)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(writer.Encode(versioned), writer.Close()); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// currentVersion is the version that Hudi writes today in the plans and records that have one.
const currentVersion = 2

// encodable returns a record's schema, or nil, and the record with its version set.
func encodable(record any) (*avro.Schema, any) {
	switch record := record.(type) {
	case *Commit:
		if record.Replaced != nil {
			return avsc.ReplaceCommit(), record
		}
		return avsc.Commit(), record
	case *ReplacePlan:
		return avsc.ReplacePlan(), record
	case *RollbackPlan:
		return avsc.RollbackPlan(), record
	case *Rollback:
		return avsc.Rollback(), record
	case *Savepoint:
		return avsc.Savepoint(), record
	case *Restore:
		return avsc.Restore(), record
	case *CompactionPlan:
		plan := *record
		plan.Version = currentVersion
		return avsc.CompactionPlan(), &plan
	case *CleanPlan:
		plan := *record
		plan.Version = currentVersion
		return avsc.CleanPlan(), &plan
	case *Clean:
		clean := *record
		clean.Version = currentVersion
		return avsc.Clean(), &clean
	case *RestorePlan:
		plan := *record
		plan.Version = currentVersion
		return avsc.RestorePlan(), &plan
	}
	return nil, nil
}
