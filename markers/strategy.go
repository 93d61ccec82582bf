package markers

import (
	"context"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/timeline"
)

// Strategy stores one writer's markers. All writers of an instant must use the same kind.
type Strategy interface {
	// Mark returns nil once the markers are durable and the instant still takes files.
	// After an error they may or may not exist, and their files must not be begun. It is safe for concurrent use.
	Mark(ctx context.Context, markers ...Marker) error
}

// Gate returns an error once the writer may make no more files.
//
// A strategy writes, then asks the gate, then answers; whoever finalizes the instant closes the gate, then lists.
// So the listing holds every marker that was granted.
type Gate func(ctx context.Context) error

type direct struct {
	store Store
	dir   string
	gate  Gate
}

// Direct returns the strategy that stores an empty object for each marker.
func Direct(store Store, instant timeline.Time, gate Gate) Strategy {
	return direct{store: store, dir: Dir(instant), gate: gate}
}

func (d direct) Mark(ctx context.Context, markers ...Marker) error {
	if err := validate(markers); err != nil {
		return err
	}
	err := parallel.Each(ctx, len(markers), func(ctx context.Context, i int) error {
		return d.store.Put(ctx, d.dir+markers[i].String(), nil)
	})
	if err != nil {
		return err
	}
	return d.gate(ctx)
}

// validate refuses to store what Read would refuse.
func validate(markers []Marker) error {
	for _, marker := range markers {
		if _, err := parse(marker.String()); err != nil {
			return err
		}
	}
	return nil
}
