package timeline

// InstantInfo names an instant inside a record.
type InstantInfo struct {
	Time   Time   `avro:"commitTime"`
	Action Action `avro:"action"`
}

// RollbackPlan is the content of a rollback's requested file.
type RollbackPlan struct {
	Target   InstantInfo       `avro:"instantToRollback"`
	Requests []RollbackRequest `avro:"RollbackRequests"`
}

// RollbackRequest is one step of a rollback.
type RollbackRequest struct {
	Partition   string `avro:"partitionPath"`
	FileID      string `avro:"fileId"`
	BaseInstant Time   `avro:"latestBaseInstant"`
	// Delete holds absolute paths, of the place where the table was when the plan was made.
	Delete []string `avro:"filesToBeDeleted"`
	// CancelLogs holds the sizes of version 6 log files, by name, whose blocks a command block is to cancel.
	CancelLogs map[string]int64 `avro:"logBlocksToBeDeleted"`
}

// Rollback is the record of a completed rollback.
type Rollback struct {
	Started      Time                         `avro:"startRollbackTime"`
	Millis       int64                        `avro:"timeTakenInMillis"`
	FilesDeleted int32                        `avro:"totalFilesDeleted"`
	TargetTimes  []Time                       `avro:"commitsRollback"`
	Partitions   map[string]RollbackPartition `avro:"partitionMetadata"`
	Targets      []InstantInfo                `avro:"instantsRollback"`
}

// RollbackPartition is what a rollback did in one partition.
type RollbackPartition struct {
	Partition     string           `avro:"partitionPath"`
	Deleted       []string         `avro:"successDeleteFiles"`
	NotDeleted    []string         `avro:"failedDeleteFiles"`
	CommandLogs   map[string]int64 `avro:"rollbackLogFiles"`
	CancelledLogs map[string]int64 `avro:"logFilesFromFailedCommit"`
}

// ReplacePlan is the content of the requested file of an overwrite or a clustering.
type ReplacePlan struct {
	Operation  string          `avro:"operationType,omitzero"`
	Clustering *ClusteringPlan `avro:"clusteringPlan"`
}

// ClusteringPlan names the file slices that a clustering rewrites.
type ClusteringPlan struct {
	Groups []ClusteringGroup `avro:"inputGroups"`
}

// ClusteringGroup holds slices that are rewritten together.
type ClusteringGroup struct {
	Slices []PlannedSlice `avro:"slices"`
}

// CompactionPlan is the content of a compaction's requested file.
type CompactionPlan struct {
	Operations []PlannedSlice `avro:"operations"`
}

// PlannedSlice is a file slice in a plan. Paths are absolute in a clustering plan, and bare names in a compaction plan.
type PlannedSlice struct {
	Partition string `avro:"partitionPath"`
	FileID    string `avro:"fileId"`
	// BaseInstant is set in a compaction plan only.
	BaseInstant Time     `avro:"baseInstantTime"`
	BaseFile    string   `avro:"dataFilePath,omitzero"`
	LogFiles    []string `avro:"deltaFilePaths"`
}

// CleanPlan is the content of a clean's requested file.
type CleanPlan struct {
	Retain *RetainedInstant       `avro:"earliestInstantToRetain"`
	Policy string                 `avro:"policy"`
	Files  map[string][]CleanFile `avro:"filePathsToBeDeletedPerPartition"`
}

// RetainedInstant is the earliest write that can still be read after a clean.
type RetainedInstant struct {
	Time   Time   `avro:"timestamp"`
	Action Action `avro:"action"`
	State  string `avro:"state"`
}

// CleanFile is a file that a clean deletes. The path is absolute.
type CleanFile struct {
	Path string `avro:"filePath"`
}

// Clean is the record of a completed clean.
type Clean struct {
	Started      Time                      `avro:"startCleanTime"`
	FilesDeleted int32                     `avro:"totalFilesDeleted"`
	Retain       Time                      `avro:"earliestCommitToRetain"`
	Partitions   map[string]CleanPartition `avro:"partitionMetadata"`
}

// CleanPartition is what a clean did in one partition. The names are bare.
type CleanPartition struct {
	Partition string   `avro:"partitionPath"`
	Deleted   []string `avro:"successDeleteFiles"`
}

// RestorePlan is the content of a restore's requested file.
type RestorePlan struct {
	Targets   []InstantInfo `avro:"instantsToRollback"`
	Savepoint Time          `avro:"savepointToRestoreTimestamp"`
}
