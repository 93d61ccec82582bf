package table

import (
	"context"
	"time"

	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/timeline"
)

// File is a data file of the latest snapshot.
type File struct {
	// Path is relative to the table.
	Path      string `json:"path"`
	Partition string `json:"partition"`
	FileID    string `json:"file_id"`
	// Type is "base" or "log".
	Type  string `json:"type"`
	Bytes int64  `json:"bytes"`
	// Instant is the write that began the file, and Written its time.
	Instant timeline.Time `json:"instant"`
	Written time.Time     `json:"written"`
}

// Files returns the files that hold the table's rows: by partition and file group, each base file before its logs.
func (t *Table) Files(ctx context.Context) ([]File, error) {
	snap, err := t.client.Pin(ctx)
	if err != nil {
		return nil, err
	}
	view, err := fileview.Load(ctx, t.client.Store, snap.Config, snap.History, fileview.Options{})
	if err != nil {
		return nil, err
	}
	files := []File{}
	for _, slice := range view.Slices() {
		for _, f := range slice.Files() {
			file := File{Path: f.Path, Partition: slice.Partition, FileID: slice.FileID, Bytes: f.Size}
			file.Type, file.Instant = "base", f.Instant
			if f.IsLog() {
				file.Type = "log"
			}
			if len(f.Writes) > 0 { // the name of a version 6 log has the instant of its base file
				file.Instant = f.Writes[0].Instant
			}
			file.Written, _ = file.Instant.In(snap.Config.Zone())
			files = append(files, file)
		}
	}
	return files, nil
}
