// Package txn carries out the coordinator's decisions on a table: it takes the lease, stores each decision by
// compare-and-swap, and then does what follows from it.
//
// The lease keeps operations sequential, but safety does not rest on it. A decision is swapped in against the state
// that was read before anything was listed, and all that follows a decision may be done twice. So every operation
// first finishes what an earlier one decided.
package txn

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/julian"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/hudi/metatable"
	"github.com/hudictl/hudictl/internal/protocol/lease"
	"github.com/hudictl/hudictl/internal/store"
)

// Where the coordinator keeps its objects.
const (
	Dir      = ".hoodie/.aux/hudictl/"
	StateKey = Dir + "state.json"
)

// Options configures a client. Zero values take the defaults.
type Options struct {
	Log       *slog.Logger
	LeaseTTL  time.Duration
	LeaseWait time.Duration
	// NoLease makes Pin attempt no write.
	NoLease bool
	// Zone is that of the instants of a table that does not say UTC. If it is nil, it is told from the table.
	Zone *time.Location
	// Calendar is that of the files without marks. If it is empty, it is the one that the table remembers.
	Calendar julian.Calendar
	Sources
}

// Sources are where a client gets the time and its ids. They are the wall clock and random UUIDs if nil.
type Sources struct {
	Now func() time.Time
	// NewID never gives an id twice.
	NewID func() string
}

type sourcesKey struct{}

// WithSources gives them to each table that is opened under the context. It is the simulation's way past the public API.
func WithSources(ctx context.Context, sources Sources) context.Context {
	return context.WithValue(ctx, sourcesKey{}, sources)
}

// SourcesOf returns the zero value for a context that has none.
func SourcesOf(ctx context.Context) Sources {
	sources, _ := ctx.Value(sourcesKey{}).(Sources)
	return sources
}

// Client runs operations on one table. It is safe for concurrent use.
type Client struct {
	Store *store.Store
	Options

	// history is the last one listed, kept for the records that it has read.
	history    atomic.Pointer[history.History]
	lastLease  lease.Last
	lastConfig atomic.Pointer[config.Table]
	// found says that Find has seen the table since the last Pin.
	found  atomic.Bool
	probed atomic.Bool
	warned atomic.Bool
	// sawMetadata says that the metadata table which the properties list has been found.
	sawMetadata atomic.Bool
	footers     metatable.Footers
	// widenable holds the columns of slices whose values a wider type has been seen to keep.
	widenable sync.Map
}

// New returns a client of the table in a store.
func New(st *store.Store, opts Options) *Client {
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	opts.LeaseTTL, opts.LeaseWait = cmp.Or(opts.LeaseTTL, lease.DefaultTTL), cmp.Or(opts.LeaseWait, time.Minute)
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.NewID == nil {
		opts.NewID = uuid.NewString
	}
	return &Client{Store: st, Options: opts}
}

func (c *Client) leaseOptions(purpose string) lease.Options {
	return lease.Options{TTL: c.LeaseTTL, Wait: c.LeaseWait, Purpose: purpose, Now: c.Now, NewID: c.NewID, Last: &c.lastLease}
}
