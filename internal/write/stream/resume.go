package stream

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/hudictl/hudictl/internal/base/versioned"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/write/stream/source"
	"github.com/hudictl/hudictl/timeline"
)

// resume is what a checkpoint stores for the stream to go on from. It is in the state and in each commit.
type resume struct {
	Format  int           `json:"format"`
	Files   source.Ledger `json:"files,omitzero"`
	Backlog backlog       `json:"backlog,omitzero"`
}

func (r resume) encode() string {
	r.Format = source.NewestFormat
	text, _ := json.Marshal(r) // it holds only text and numbers
	return string(text)
}

func decodeResume(text string) (point resume, err error) {
	if text != "" {
		err = versioned.Decode("the stream's checkpoint", []byte(text), source.NewestFormat, &point)
	}
	return point, err
}

// The kinds of object in a stream's directory.
const (
	ledgerPrefix  = "files/"
	backlogPrefix = "backlog/"
)

// dirOf returns the prefix of a pipeline's objects. Its name may hold any character, so a hash stands for it.
func dirOf(pipeline string) string {
	sum := sha256.Sum256([]byte(pipeline))
	return fmt.Sprintf("%sstreams/%x/", snapshot.Dir, sum[:8])
}

// newKey returns a maker of keys that are never used twice, and sort by age.
func (s *stream) newKey(prefix string) func() string {
	return func() string {
		return dirOf(s.owner.Pipeline) + prefix + string(timeline.TimeOf(s.client.Now().UTC())) + "-" + s.client.NewID()
	}
}
