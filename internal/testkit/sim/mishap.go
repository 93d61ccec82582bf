package sim

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/hudictl/hudictl/internal/base/parallel"
)

// Mishap is one thing that goes wrong for a process.
type Mishap struct {
	Fault Fault
	// It strikes the Nth request, from 1, of those that Aim names.
	Aim Aim
	Nth int
	// Span is how long it lasts, or how far the clock is off.
	Span time.Duration
	// Run says which of a command's runs it strikes, from 0.
	Run int
}

func (m Mishap) String() string {
	if m.Fault == Skewed {
		return fmt.Sprintf("run %d: clock off by %s", m.Run+1, m.Span)
	}
	return fmt.Sprintf("run %d: %s at %s %d (%s)", m.Run+1, m.Fault, m.Aim, m.Nth, m.Span)
}

// Fault is a kind of mishap.
type Fault string

// The faults.
const (
	Refused     Fault = "refused"              // the request is not applied, nor are the store's own retries
	ReplyLost   Fault = "reply lost"           // it is applied, and fails
	CutOff      Fault = "cut off"              // so, and all requests are refused for the span
	Killed      Fault = "killed"               // the process dies before it
	KilledAfter Fault = "killed after"         // or after it
	Paused      Fault = "paused"               // the process stops for the span, and then the request is applied
	Overtaken   Fault = "paused and overtaken" // so, and in a sweep the table moves far on meanwhile
	PausedAfter Fault = "paused after"         // or it is applied first
	Late        Fault = "delivered late"       // it fails, and is applied after the span
	Stalled     Fault = "stalled"              // it hangs for the span while the process goes on, and then fails
	Throttled   Fault = "throttled"            // half of all requests are turned away for the span
	Signalled   Fault = "signalled"            // the command is asked to stop while the request is on its way
	Skewed      Fault = "clock skewed"         // the process's clock is off by the span
)

// Aim is a class of requests: those whose kind and key, with a space between, match a regular expression.
type Aim struct {
	name    string
	pattern *regexp.Regexp
}

// NewAim returns the aim of a pattern, which is matched from the start.
func NewAim(name, pattern string) Aim { return Aim{name, regexp.MustCompile("^(?:" + pattern + ")")} }

func (a Aim) String() string { return a.name }

// The aims.
var (
	AnyRequest    = NewAim("request", ``)
	AnyWrite      = NewAim("write", `put|create|swap|delete`)
	StateWrite    = NewAim("swap of the state", `(create|swap) .*/state\.json`)
	TimelineWrite = NewAim("write to the timeline", `(create|delete) \.hoodie/(timeline/)?\d`)
	DataWrite     = NewAim("upload", `put part=`)
	MarkerWrite   = NewAim("marker", `put \.hoodie/\.temp/`)
	Deletion      = NewAim("delete", `delete`)
)

// armed is a mishap, and how many requests it has let pass.
type armed struct {
	Mishap
	seen int
}

func (p *process) arm(mishaps []Mishap) {
	for _, m := range mishaps {
		if m.Fault == Skewed {
			p.skew = m.Span
			p.world.reached["fault: "+string(Skewed)]++
		} else {
			p.mishaps = append(p.mishaps, armed{Mishap: m})
		}
	}
}

// due counts a request, and returns the mishap that strikes it, if any.
func (p *process) due(r request) (due Mishap) {
	p.sent = append(p.sent, r)
	for i := range p.mishaps {
		if m := &p.mishaps[i]; m.seen < m.Nth && m.Aim.pattern.MatchString(r.op+" "+r.key) {
			m.seen++
			if m.seen == m.Nth {
				due = m.Mishap
			}
		}
	}
	return due
}

// deliver decides what becomes of a request that has come to the store.
func (p *process) deliver(ctx context.Context, r request, apply func(how string) error) error {
	turnAway := func(err error) error {
		p.world.note(p.name, r.op, r.key, err.Error())
		return err
	}
	switch now := time.Now(); {
	case ctx.Err() != nil:
		// A write that was called off on its way may have arrived.
		if r.writes() && p.roll("called off")%2 == 0 {
			_ = apply("called off")
		}
		return ctx.Err()
	case now.Before(p.downUntil):
		return turnAway(errUnreachable)
	case now.Before(p.throttledUntil) && p.roll("throttled")%2 == 0:
		return turnAway(errThrottled)
	case r == p.refusing && p.refusals > 0:
		p.refusals--
		return turnAway(errUnreachable)
	}
	m := p.due(r)
	if m.Fault == "" {
		return apply("")
	}
	p.world.reached["fault: "+string(m.Fault)]++
	p.world.note(p.name, "FAULT", string(m.Fault), "at "+r.op+" "+r.key)
	return p.strike(ctx, m, r, apply)
}

func (p *process) strike(ctx context.Context, m Mishap, r request, apply func(how string) error) error {
	until := time.Now().Add(m.Span)
	switch m.Fault {
	case Refused:
		if r.op == opCreate || r.op == opSwap {
			p.refusing, p.refusals = r, 2
		}
		return errUnreachable
	case Throttled:
		p.throttledUntil = until
		return errThrottled
	case Killed:
		p.die()
		return errDead
	case Paused, Overtaken:
		p.frozenUntil = until
		p.thaw(r)
		return apply("after a pause")
	case Stalled:
		p.world.mu.Unlock()
		_ = parallel.Sleep(ctx, m.Span)
		p.world.mu.Lock()
		// The stall was of the reply, or of the request.
		if r.writes() && !p.dead && p.roll("stalled")%2 == 0 {
			_ = apply("after a stall")
		}
		return cmp.Or[error](ctx.Err(), errNoReply)
	case Late:
		if r.writes() {
			p.world.running.Go(func() {
				time.Sleep(m.Span)
				p.world.locked(func() { _ = apply("late") })
			})
		}
		return errNoReply
	default:
	}
	err := apply("")
	switch m.Fault {
	case PausedAfter:
		p.frozenUntil = until
		return err
	case KilledAfter:
		p.die()
	case Signalled:
		p.signalled = true
		p.signal()
		return err
	case CutOff:
		p.downUntil = until
	default:
	}
	return errNoReply
}
