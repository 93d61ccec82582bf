package exchange

// Trigger is what a checkpoint does first about recovered items. Its text stands in events and in the stream's status.
// The goroutine that runs checkpoints owns the trigger in force, so it cannot change in the middle of a cut.
type Trigger string

const (
	// NotReadyTrigger declines the checkpoint, while stored items are being filtered into the channels. Those not yet
	// delivered are in no channel, so any cut would lose them.
	NotReadyTrigger Trigger = "not-ready"
	// BarrierTrigger puts a recovery barrier into every channel that is still consuming recovered items.
	BarrierTrigger Trigger = "barrier-inserting"
	// NoopTrigger does nothing, once every channel has consumed its recovered items.
	NoopTrigger Trigger = "no-op"
)

// TriggerFor returns the trigger for how far recovery has come. Without checkpoints during recovery,
// a stream is not ready until it has consumed everything.
func TriggerFor(filtered, recovering, duringRecovery bool) Trigger {
	switch {
	case filtered && !recovering:
		return NoopTrigger
	case filtered && duringRecovery:
		return BarrierTrigger
	}
	return NotReadyTrigger
}
