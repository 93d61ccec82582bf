package timeline

import (
	"github.com/twmb/avro"

	"github.com/hudictl/hudictl/internal/format/avsc"
)

// currentVersion is that of the plans and records that Hudi has changed once.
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
