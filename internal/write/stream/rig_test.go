package stream_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/protocol/writer"
	"github.com/hudictl/hudictl/internal/rowio/input"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/store/mem"
	"github.com/hudictl/hudictl/internal/write/ingest"
	"github.com/hudictl/hudictl/internal/write/stream"
	"github.com/hudictl/hudictl/internal/write/stream/source"
	"github.com/hudictl/hudictl/table"
)

// rig runs streams from a pipe into a table in memory, inside a synctest bubble. Record n has the key n modulo keys,
// and the value n. No column orders them, so only the order of arrival decides which is kept.
type rig struct {
	*testing.T
	rng           *rand.Rand
	location      string
	records, keys int
	// events holds those of the last life.
	events []stream.Event
}

var tables atomic.Int64

func newRig(t *testing.T, seed uint64, spec table.Spec, records, keys int) *rig {
	t.Helper()
	name := fmt.Sprint("stream", tables.Add(1))
	t.Cleanup(func() {
		mem.Drop(name)
		if t.Failed() {
			t.Logf("seed %d, table %+v", seed, spec)
		}
	})
	r := &rig{T: t, rng: rand.New(rand.NewPCG(seed, 0)), location: "mem://" + name, records: records, keys: keys}
	spec.Schema, spec.PartitionBy = "key:long,part:long,n:long", []string{"part"}
	_, _, err := table.Create(t.Context(), r.location, spec, table.Options{})
	r.must(err)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) open() *table.Table {
	opened, err := table.Open(r.Context(), r.location, table.Options{NoLease: true})
	r.must(err)
	return opened
}

func (r *rig) status() (durable, backlog int64) {
	status, err := r.open().Status(r.Context())
	r.must(err)
	if len(status.Pipelines) == 0 {
		return 0, 0
	}
	return status.Pipelines[0].RecordsDurable, status.Pipelines[0].Stream.Backlog
}

// producer resends from a record, some records a read.
type producer struct {
	rig           *rig
	next, perRead int
	pause         time.Duration
	over          <-chan struct{}
}

func (p *producer) Read(buffer []byte) (int, error) {
	select {
	case <-time.After(p.pause):
	case <-p.over:
		return 0, io.ErrClosedPipe
	}
	if p.next == p.rig.records {
		return 0, io.EOF
	}
	var text strings.Builder
	for end := min(p.next+p.perRead, p.rig.records); p.next < end; p.next++ {
		key := p.next % p.rig.keys
		fmt.Fprintf(&text, `{"key":%d,"part":%d,"n":%d}`+"\n", key, key%2, p.next)
	}
	return copy(buffer, text.String()), nil
}

// life is one process.
type life struct {
	stream.Options
	// span is how long it lives, and consume and filter how long a writer and the recovery take for an item.
	span, consume, filter time.Duration
	// pace is the time between the producer's writes, and upload what a data file takes.
	pace, upload time.Duration
	// stop is when it is told to stop.
	stop time.Duration
	// outage is when the store is down, from its start.
	outage [2]time.Duration
}

// newLife picks by the seed whether checkpoints go on during recovery.
func (r *rig) newLife() life {
	return life{span: time.Hour, stop: time.Hour, pace: time.Millisecond, Options: stream.Options{
		Writers: 1 + r.rng.IntN(7), Interval: 100 * time.Millisecond, Unaligned: true, DuringRecovery: r.rng.IntN(2) == 0,
	}}
}

var (
	errKilled = errors.New("killed")
	errDown   = fault.Busy.New("store_down", "the store is down")
)

// live runs a stream that is resent what is not durable, and reports whether it came to the end of its input.
func (r *rig) live(l life) bool {
	r.Helper()
	born := time.Now()
	st, err := store.Open(r.Context(), r.location,
		store.Options{Intercept: func(_ context.Context, req store.Request, do func() error) error {
			if strings.HasSuffix(req.Key, ".parquet") && req.Op == "upload" {
				time.Sleep(l.upload)
			}
			switch age := time.Since(born); {
			case age >= l.span:
				return errKilled
			case age >= l.outage[0] && age < l.outage[1]:
				return errDown
			}
			return do()
		}})
	r.must(err)
	client, over := txn.New(st, snapshot.Options{LeaseTTL: 2 * time.Second}), make(chan struct{})
	defer close(over)
	durable, _ := r.status()
	pipe, err := source.Open(nil, source.Options{Input: input.Options{
		Log: client.Log, Stdin: &producer{rig: r, next: int(durable), perRead: 10, pause: l.pace, over: over},
	}})
	r.must(err)
	defer pipe.Close()

	var mu sync.Mutex
	jitter := rand.New(rand.NewPCG(r.rng.Uint64(), 0))
	pause := func(d time.Duration) {
		mu.Lock()
		d = d/2 + time.Duration(jitter.Int64N(int64(d)+1))
		mu.Unlock()
		time.Sleep(d)
	}
	l.Hooks.BeforeFilter = func(context.Context) { pause(l.filter) }
	l.Hooks.BeforeConsume = func(_ context.Context, writer int) { pause(l.consume * time.Duration(1+writer%2)) }
	l.Write = ingest.Request{Memory: 64 << 20, Writer: writer.Options{Pipeline: "stream", Wait: time.Minute}}
	r.events = nil
	l.OnEvent = func(event stream.Event) { r.events = append(r.events, event) }
	ctx, cancel := context.WithTimeout(r.Context(), l.stop)
	defer cancel()
	result, err := stream.Run(ctx, client, pipe, l.Options)
	if err != nil && time.Since(born) < l.span {
		r.Fatalf("life %+v: %v", l, err)
	}
	return err == nil && result.Drained
}

func (r *rig) expectModel() {
	r.Helper()
	got, want := map[[2]int64]int{}, map[[2]int64]int{}
	for n := max(0, r.records-r.keys); n < r.records; n++ {
		want[[2]int64{int64(n % r.keys), int64(n)}] = 1
	}
	for batch, err := range r.open().Collect(r.Context(), table.CollectOptions{}) {
		r.must(err)
		keys, _ := batch.Record.Column(0).(*array.Int64)
		values, _ := batch.Record.Column(2).(*array.Int64)
		for row := range keys.Len() {
			got[[2]int64{keys.Value(row), values.Value(row)}]++
		}
	}
	if !maps.Equal(got, want) {
		maps.DeleteFunc(got, func(row [2]int64, count int) bool { defer delete(want, row); return want[row] == count })
		r.Errorf("unexpected rows %v, missing rows %v", got, want)
	}
	if durable, backlog := r.status(); durable != int64(r.records) || backlog != 0 {
		r.Errorf("%d records are durable, %d of them in the backlog", durable, backlog)
	}
}
