package config

// Version is a table's version: 6 (Hudi 0.14 and 0.15), 8 (Hudi 1.0) or 9 (Hudi 1.1 and 1.2).
// Other code asks it the questions below and never compares it, so a new version is a change to this file.
type Version int

func (v Version) known() bool { return v == 6 || v == 8 || v == 9 }

// SharesLogs reports whether a log file is named for its file slice, and not for the write that made it. Several writes
// may then append to one log, a rollback cancels their blocks with a command block, and a log never changes its slice.
func (v Version) SharesLogs() bool { return v < 8 }

// RecordsCompletion reports whether a completed instant has its completion time in its name. If not, only the file's
// modification time tells.
func (v Version) RecordsCompletion() bool { return v >= 8 }

// HasTimelineDir reports whether the timeline has a directory of its own below .hoodie.
func (v Version) HasTimelineDir() bool { return v >= 8 }

// ArchivesInParquet reports whether the archived timeline is Parquet files with a manifest, and not a series of logs.
func (v Version) ArchivesInParquet() bool { return v >= 8 }

// HasClusteringAction reports whether a pending clustering has an action of its own, and is not a replacecommit.
func (v Version) HasClusteringAction() bool { return v >= 8 }

// HasMergeMode reports whether the properties say how rows merge. If not, the ordering column decides between the rows
// of one write, whatever the payload class.
func (v Version) HasMergeMode() bool { return v >= 8 }

// HasSecondaryIndexes reports whether the metadata table's records have the fields that came with secondary indexes and
// partition statistics.
func (v Version) HasSecondaryIndexes() bool { return v >= 8 }

// UsedByHudi0 reports whether Hudi 0.14 or 0.15 may read and write the table.
func (v Version) UsedByHudi0() bool { return v < 8 }

// UsedByHudi10 reports whether Hudi 1.0 may read and write the table.
func (v Version) UsedByHudi10() bool { return v < 9 }

// HasOrderingFields reports whether rows can be ordered by several columns, and not only by one precombine field.
func (v Version) HasOrderingFields() bool { return v >= 9 }

// NamesSingleKeyField reports whether a complex key of one field is always spelled with the field's name. If not, the
// release of Hudi that wrote it decides.
func (v Version) NamesSingleKeyField() bool { return v >= 9 }

// HasTypedStats reports whether column statistics record the type of their values.
func (v Version) HasTypedStats() bool { return v >= 9 }
