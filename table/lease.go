package table

import (
	"context"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/lease"
)

// LeaseHolder is who took the table's lease, and has not released it.
type LeaseHolder struct {
	Description string `json:"description"`
	// State is "live", "expired" (not renewed in time), "ended" (its process has died) or "damaged".
	State string `json:"state"`
	// Foreign means another engine, of which only the Owner is known.
	Foreign    bool      `json:"foreign"`
	Owner      string    `json:"owner"`
	Host       string    `json:"host,omitempty"`
	PID        int       `json:"pid,omitempty"`
	Purpose    string    `json:"purpose,omitempty"`
	Since      time.Time `json:"since,omitzero"`
	ValidUntil time.Time `json:"valid_until,omitzero"`
	// Object is the lock's path in the table.
	Object string `json:"object"`
}

func leaseHolder(h *lease.Holder) *LeaseHolder {
	if h == nil {
		return nil
	}
	holder := &LeaseHolder{
		Description: h.String(), State: h.State.String(), Foreign: h.Foreign, Owner: h.Owner, Host: h.Host, PID: h.PID,
		Purpose: h.Purpose, Since: h.Since.UTC(), ValidUntil: h.ValidUntil.UTC(), Object: h.Key,
	}
	if h.Damaged {
		holder.State = "damaged"
	}
	return holder
}

// Lease returns the holder of the lease, or nil. It writes nothing.
func (t *Table) Lease(ctx context.Context) (*LeaseHolder, error) {
	holder, err := lease.Show(ctx, t.client.Store, t.client.Now())
	return leaseHolder(holder), err
}

// BreakLease takes the lease from its holder, and returns who that was, or nil. Another engine that may be alive needs
// Options.Confirm, since it would not notice. A hudictl that goes on without the lease can decide nothing more.
func (t *Table) BreakLease(ctx context.Context, dryRun bool) (*LeaseHolder, error) {
	holder, err := lease.Show(ctx, t.client.Store, t.client.Now())
	if holder == nil || err != nil || dryRun {
		return leaseHolder(holder), err
	}
	err = t.confirming(func(confirmed bool) error {
		if holder.Foreign && holder.State == lease.Live && !holder.Damaged && !confirmed {
			return fault.Refused.New(coordinator.CodeNeedsConfirmation,
				"%s holds the lease; if it is still running, it may commit over the next writer's changes", holder)
		}
		return lease.Break(ctx, t.client.Store, *holder)
	})
	if err != nil {
		return nil, err
	}
	return leaseHolder(holder), nil
}
