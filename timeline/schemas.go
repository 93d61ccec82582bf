package timeline

import (
	"fmt"
	"strings"
	"sync"

	"github.com/twmb/avro"
)

// The schemas hold the fields that we write. Java resolves them against its own by name,
// and gives the rest their defaults.

func schemaOf(record any) *avro.Schema {
	switch record := record.(type) {
	case *Commit:
		if record.Replaced != nil {
			return replaceCommitSchema()
		}
		return commitSchema()
	case *ReplacePlan:
		return replacePlanSchema()
	case *RollbackPlan:
		return rollbackPlanSchema()
	case *Rollback:
		return rollbackSchema()
	}
	return nil
}

var (
	commitSchema = lazily(func() string { return recordOf("HoodieCommitMetadata", commitFields()...) })

	replaceCommitSchema = lazily(func() string {
		return recordOf("HoodieReplaceCommitMetadata",
			append(commitFields(), optional("partitionToReplaceFileIds", mapOf(arrayOf(text))))...)
	})

	replacePlanSchema = lazily(func() string {
		return recordOf("HoodieRequestedReplaceMetadata", optional("operationType", text))
	})

	rollbackPlanSchema = lazily(func() string {
		return recordOf("HoodieRollbackPlan",
			optional("instantToRollback", instantInfo()),
			optional("RollbackRequests", arrayOf(recordOf("HoodieRollbackRequest",
				required("partitionPath", text), optional("fileId", text), optional("latestBaseInstant", text),
				required("filesToBeDeleted", arrayOf(text)), optional("logBlocksToBeDeleted", mapOf(long))))))
	})

	rollbackSchema = lazily(func() string {
		return recordOf("HoodieRollbackMetadata",
			required("startRollbackTime", text), required("timeTakenInMillis", long), required("totalFilesDeleted", integer),
			required("commitsRollback", arrayOf(text)),
			required("partitionMetadata", mapOf(recordOf("HoodieRollbackPartitionMetadata",
				required("partitionPath", text),
				required("successDeleteFiles", arrayOf(text)), required("failedDeleteFiles", arrayOf(text)),
				optional("rollbackLogFiles", mapOf(long)), optional("logFilesFromFailedCommit", mapOf(long))))),
			required("instantsRollback", arrayOf(instantInfo())))
	})
)

func commitFields() []string {
	stat := []string{
		optional("fileId", text), optional("path", text), optional("prevCommit", text), optional("partitionPath", text),
		optional("logVersion", integer), optional("baseFile", text), optional("logFiles", arrayOf(text)),
		optional("cdcStats", mapOf(long)), optional("prevBaseFile", text),
	}
	for _, counter := range []string{
		"numWrites", "numInserts", "numUpdateWrites", "numDeletes", "totalWriteBytes", "totalWriteErrors",
		"fileSizeInBytes", "logOffset", "totalLogRecords", "totalLogBlocks", "totalCorruptLogBlock",
		"totalRollbackBlocks", "totalUpdatedRecordsCompacted", "totalLogFilesCompacted", "totalLogSizeCompacted",
	} {
		stat = append(stat, optional(counter, long))
	}
	return []string{
		optional("partitionToWriteStats", mapOf(arrayOf(recordOf("HoodieWriteStat", stat...)))),
		optional("compacted", `"boolean"`), optional("extraMetadata", mapOf(text)), optional("operationType", text),
	}
}

func instantInfo() string {
	return recordOf("HoodieInstantInfo", required("commitTime", text), required("action", text))
}

const (
	text    = `{"type":"string","avro.java.string":"String"}`
	long    = `"long"`
	integer = `"int"`
)

func lazily(source func() string) func() *avro.Schema {
	return sync.OnceValue(func() *avro.Schema { return avro.MustParse(source()) })
}

func recordOf(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"namespace":"org.apache.hudi.avro.model","fields":[%s]}`,
		name, strings.Join(fields, ","))
}

func required(name, kind string) string { return fmt.Sprintf(`{"name":%q,"type":%s}`, name, kind) }

func optional(name, kind string) string {
	return fmt.Sprintf(`{"name":%q,"type":["null",%s],"default":null}`, name, kind)
}

func arrayOf(items string) string { return `{"type":"array","items":` + items + `}` }

func mapOf(values string) string {
	return `{"type":"map","values":` + values + `,"avro.java.string":"String"}`
}
