package exchange

// Trigger is what a checkpoint does first about recovered items. The goroutine that runs checkpoints owns the
// trigger in force, so it cannot change in the middle of a cut.
type Trigger interface {
	// String is the trigger's name in events and in the stream's status.
	String() string
	onCheckpoint(channels []barrierTarget) Declined
}

type barrierTarget interface{ insertRecoveryBarrier() }

// NotReadyTrigger is in force while stored items are being filtered into the channels. Those not yet delivered are in
// no channel, so any cut would lose them.
type NotReadyTrigger struct{}

func (NotReadyTrigger) String() string { return "not-ready" }

func (NotReadyTrigger) onCheckpoint([]barrierTarget) Declined { return NotReady }

// BarrierTrigger is in force while recovered items are being consumed. It puts a recovery barrier into every channel
// that is still recovering.
type BarrierTrigger struct{}

func (BarrierTrigger) String() string { return "barrier-inserting" }

func (BarrierTrigger) onCheckpoint(channels []barrierTarget) Declined {
	for _, c := range channels {
		c.insertRecoveryBarrier()
	}
	return ""
}

// NoopTrigger is in force once every channel has consumed its recovered items.
type NoopTrigger struct{}

func (NoopTrigger) String() string { return "no-op" }

func (NoopTrigger) onCheckpoint([]barrierTarget) Declined { return "" }

// TriggerFor returns the trigger for how far recovery has come. Without checkpoints during recovery,
// a stream is not ready until it has consumed everything.
func TriggerFor(filtered, recovering, duringRecovery bool) Trigger {
	switch {
	case filtered && !recovering:
		return NoopTrigger{}
	case filtered && duringRecovery:
		return BarrierTrigger{}
	}
	return NotReadyTrigger{}
}
