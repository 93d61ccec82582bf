package sim

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/google/uuid"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/table"
)

// leaseTTL is short, since every process that waits for a dead holder spends requests.
const leaseTTL = 3 * time.Second

// process is one run of a command.
type process struct {
	world *world
	name  string
	// write is the id of the write that the process makes, if it makes one.
	write string
	born  time.Time
	seed  uint64
	ids   atomic.Uint64
	// signal cancels the command's context.
	signal func()

	mishaps []armed
	skew    time.Duration
	dead    bool
	// signalled says that the process was asked to stop, and sent holds its requests.
	signalled bool
	sent      []request

	frozenUntil, downUntil, throttledUntil time.Time
	// refusing is the request that is being refused, as often as the store would try it again.
	refusing request
	refusals int
}

// spawn runs a command's process to its end.
func (w *world) spawn(ctx context.Context, name string, c command, mishaps []Mishap) (*process, error) {
	p := &process{world: w, write: c.write, born: time.Now()}
	ctx = snapshot.WithSources(ctx, snapshot.Sources{Now: p.now, NewID: p.newID})
	ctx, p.signal = context.WithCancel(context.WithValue(ctx, processKey{}, p))
	defer p.signal()
	w.locked(func() {
		w.spawned[name]++
		p.name = fmt.Sprintf("%s.%d", name, w.spawned[name])
		p.seed = mix(w.seed, p.name)
		w.note(p.name, "runs", c.name, "")
		p.arm(mishaps)
	})
	err := c.run(ctx, p)
	w.locked(func() {
		switch {
		case p.dead:
			err = errDead
		case err == nil:
			w.note(p.name, "exits", "0", "")
			w.reached["done: "+c.verb()]++
		default:
			w.note(p.name, "exits", strconv.Itoa(int(fault.KindOf(err))), fault.CodeOf(err))
			w.reached["error: "+fault.CodeOf(err)]++
		}
	})
	return p, err
}

// mix folds text into a hash.
func mix(hash uint64, texts ...string) uint64 {
	for _, text := range texts {
		hash = rand.NewPCG(hash, xxhash.Sum64String(text)).Uint64()
	}
	return hash
}

// roll returns a number that only the process, its age and the labels decide.
func (p *process) roll(labels ...string) uint64 {
	return mix(p.seed+uint64(time.Since(p.born)), labels...)
}

func (p *process) between(least, most time.Duration, labels ...string) time.Duration {
	return least + time.Duration(p.roll(labels...)%uint64(most-least))
}

func (p *process) now() time.Time { return time.Now().Add(p.skew) }

func (p *process) newID() string {
	var id uuid.UUID
	ids := rand.NewPCG(p.seed, p.ids.Add(1))
	binary.BigEndian.PutUint64(id[:], ids.Uint64())
	binary.BigEndian.PutUint64(id[8:], ids.Uint64())
	return id.String()
}

// Handle counts the notices that the product logs, each of which names a state that was reached.
func (p *process) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if attr.Key == "code" {
			p.whileAlive(func(w *world) { w.reached["notice: "+attr.Value.String()]++ })
		}
	}
	return nil
}

func (*process) Enabled(context.Context, slog.Level) bool { return true }
func (p *process) WithAttrs([]slog.Attr) slog.Handler     { return p }
func (p *process) WithGroup(string) slog.Handler          { return p }

func (p *process) options() table.Options {
	return table.Options{
		Logger: slog.New(p), LeaseTTL: leaseTTL, LeaseWait: 4 * leaseTTL, Confirm: func(string) error { return nil },
	}
}

// whileAlive is how a process tells its script anything. What a dead one believes, nobody hears.
func (p *process) whileAlive(do func(*world)) {
	p.world.locked(func() {
		if !p.dead && p.world.violation == nil {
			do(p.world)
		}
	})
}

// send makes one request. apply runs under the world's lock, at the moment at which the store acts.
func (p *process) send(ctx context.Context, r request, apply func() error) error {
	w := p.world
	if strings.HasPrefix(r.key, store.ProbePrefix) {
		r.key = store.ProbePrefix // the rest is random
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !p.dead {
		p.sleep(p.latency(r))
		p.thaw(r)
	}
	if p.dead || w.violation != nil {
		p.die()
		return errDead
	}
	w.reached["requests"]++
	err := p.deliver(ctx, r, func(how string) error {
		err := apply()
		if err != nil {
			how = strings.TrimSpace(how + " " + err.Error())
		}
		w.note(p.name, r.op, r.key, how)
		return err
	})
	p.thaw(r)
	return err
}

// latency is mostly some milliseconds, and now and then long enough for a rival's whole turn.
func (p *process) latency(r request) time.Duration {
	if p.roll("slow", r.op, r.key)%50 == 0 {
		return p.between(0, 300*time.Millisecond, r.op, r.key)
	}
	return p.between(time.Millisecond, 10*time.Millisecond, r.op, r.key)
}

// sleep lets go of the world's lock meanwhile.
func (p *process) sleep(d time.Duration) {
	p.world.mu.Unlock()
	defer p.world.mu.Lock()
	time.Sleep(d)
}

// thaw waits while the process is paused.
func (p *process) thaw(r request) {
	for time.Now().Before(p.frozenUntil) {
		p.sleep(time.Until(p.frozenUntil) + p.latency(r))
	}
}

func (p *process) die() {
	p.dead = true
	p.signal()
}
