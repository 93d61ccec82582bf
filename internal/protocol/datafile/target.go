// Package datafile is the seam between the code that makes data files and the protocol that publishes them.
package datafile

import (
	"context"
	"io"
	"path"

	"github.com/hudictl/hudictl/markers"
	"github.com/hudictl/hudictl/timeline"
)

// Target is one writer's place in a pending instant. It is safe for concurrent use.
type Target interface {
	Instant() timeline.Time
	// Slot is the writer's number. No other writer of the instant has it, so names built on it are unique.
	Slot() int
	// Mark makes the files' markers and their partitions' metadata durable.
	Mark(ctx context.Context, files ...Planned) error
	// Create begins a file that has been marked.
	Create(ctx context.Context, path string) (File, error)
}

// Planned is a file that is about to be written.
type Planned struct {
	Partition string
	Name      string
	Kind      markers.Kind
}

// Path returns the file's path within the table.
func (p Planned) Path() string { return path.Join(p.Partition, p.Name) }

// File appears whole at Commit, or not at all.
type File interface {
	io.Writer
	Commit() error
	// Abort discards the file. After Commit it does nothing.
	Abort()
}
