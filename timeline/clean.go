package timeline

// CleanPlan is the content of a clean's requested file.
type CleanPlan struct {
	Retain *RetainedInstant `avro:"earliestInstantToRetain"`
	// LastCommit is the greatest completed write when the plan was made.
	LastCommit Time                   `avro:"lastCompletedCommitTimestamp"`
	Policy     string                 `avro:"policy"`
	Files      map[string][]CleanFile `avro:"filePathsToBeDeletedPerPartition"`
	// Partitions are deleted whole.
	Partitions []string          `avro:"partitionsToBeDeleted"`
	Extra      map[string]string `avro:"extraMetadata"`
	// Version is set by Encode.
	Version int32 `avro:"version"`
}

// RetainedInstant is the earliest write that can still be read after a clean.
type RetainedInstant struct {
	Time   Time   `avro:"timestamp"`
	Action Action `avro:"action"`
	State  string `avro:"state"`
}

// CleanFile is a file that a clean deletes. The path is absolute.
type CleanFile struct {
	Path      string `avro:"filePath"`
	Bootstrap bool   `avro:"isBootstrapBaseFile"`
}

// Clean is the record of a completed clean.
type Clean struct {
	Started      Time                      `avro:"startCleanTime"`
	Millis       int64                     `avro:"timeTakenInMillis"`
	FilesDeleted int32                     `avro:"totalFilesDeleted"`
	Retain       Time                      `avro:"earliestCommitToRetain"`
	LastCommit   Time                      `avro:"lastCompletedCommitTimestamp"`
	Partitions   map[string]CleanPartition `avro:"partitionMetadata"`
	Extra        map[string]string         `avro:"extraMetadata"`
	// Version is set by Encode.
	Version int32 `avro:"version"`
}

// CleanPartition is what a clean did in one partition. The names are bare.
type CleanPartition struct {
	Partition  string   `avro:"partitionPath"`
	Policy     string   `avro:"policy"`
	Planned    []string `avro:"deletePathPatterns"`
	Deleted    []string `avro:"successDeleteFiles"`
	NotDeleted []string `avro:"failedDeleteFiles"`
	// Dropped says that the whole partition was deleted.
	Dropped bool `avro:"isPartitionDeleted"`
}
