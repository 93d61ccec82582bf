package coordinator

import "github.com/hudictl/hudictl/internal/base/fault"

// Stream is what a pipeline that belongs to a stream has beyond a script's.
type Stream struct {
	// Owns stays set for the life of the pipeline.
	Owns bool `json:"owns,omitempty"`
	// Process is the only one that may write. It is empty once rows that it wrote have been rolled back.
	Process string `json:"process,omitempty"`
	// Requested and Answered count the checkpoints that other processes have asked for.
	Requested int64 `json:"requested,omitempty"`
	Answered  int64 `json:"answered,omitempty"`
	// Declined is why the last answer was no, or empty.
	Declined string `json:"declined,omitempty"`
}

// CheckOwner refuses a script on a stream's pipeline, and a stream that has been fenced. A script's process is empty.
func (s *State) CheckOwner(name, process string) error {
	pipeline := s.Pipelines[name]
	switch {
	case process != "" && (pipeline == nil || pipeline.Stream.Process != process):
		return fault.Refused.New("fenced",
			"this stream has been fenced: another stream took its pipeline over, or rows that it wrote were rolled back")
	case process == "" && pipeline != nil && pipeline.Stream.Owns:
		return fault.Refused.New("pipeline_kind",
			"pipeline %q belongs to a stream: give this write a --pipeline of its own", name)
	}
	return nil
}

// OpenStream gives a pipeline to a process. It fences any earlier one, and aborts what no checkpoint holds.
func (s *State) OpenStream(name, process string, at Moment) error {
	pipeline := s.pipeline(name)
	if !pipeline.Stream.Owns && (pipeline.Checkpoint > 0 || len(pipeline.Instants) > 0) {
		return fault.Refused.New("pipeline_kind",
			"pipeline %q belongs to scripts: give the stream a --pipeline of its own", name)
	}
	for last := pipeline.last(); last != nil && !last.final(); last = pipeline.last() {
		if err := s.Abort(last.Time, at); err != nil {
			return err
		}
	}
	pipeline.Stream.Owns, pipeline.Stream.Process, pipeline.Lost = true, process, nil
	return nil
}

// StreamCheckpoint is a stream's cut through its sources and channels.
type StreamCheckpoint struct {
	Progress Progress
	// Answers is the last request that the stream had seen when the cut began.
	Answers int64
}

// CheckpointStream takes all that the stream has reported, together with its cut.
func (s *State) CheckpointStream(name, process string, cut StreamCheckpoint) error {
	if err := s.CheckOwner(name, process); err != nil {
		return err
	}
	pipeline := s.Pipelines[name]
	pipeline.Checkpoint++
	if last := pipeline.last(); last != nil && last.Phase == Open && len(last.Reports) > 0 {
		last.Phase, last.Checkpoint = Checkpointed, pipeline.Checkpoint
		last.Before, last.After = pipeline.Progress, cut.Progress
	}
	pipeline.Progress = cut.Progress
	pipeline.Stream.Answer(cut.Answers, "")
	return nil
}

// Answer answers the requests up to one. An empty reason says that the checkpoint was taken.
func (s *Stream) Answer(request int64, declined string) {
	if request > s.Answered {
		s.Answered, s.Declined = request, declined
	}
}
