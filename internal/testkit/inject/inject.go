// Package inject makes chosen store requests fail, lose their reply, pause or kill the process. Only tests import it.
//
// A plan is rules parted by semicolons, each "ACTION OPS GLOB [n=N|n=N+] [gate=PATH]". See docs/dev/testing.md.
package inject

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/store"
)

// Variable is the environment variable from which the test build of hudictl takes its plan.
const Variable = "FAULTS"

// ErrInjected is the error of a request that a rule failed. It passes for a store that is down.
var ErrInjected = fault.Busy.New("injected", "the store is down (injected fault)")

// Plan is a set of rules. It is safe for concurrent use.
type Plan struct{ rules []*rule }

type rule struct {
	action  action
	ops     []string
	key     *regexp.Regexp
	nth     int64
	onwards bool
	gate    string
	seen    atomic.Int64
}

type action func(ctx context.Context, gate string, do func() error) error

var actions = map[string]action{
	"fail": func(context.Context, string, func() error) error { return ErrInjected },
	"lose": func(_ context.Context, _ string, do func() error) error {
		_ = do()
		return ErrInjected
	},
	"kill-before": func(context.Context, string, func() error) error { return die() },
	"kill-after": func(_ context.Context, _ string, do func() error) error {
		_ = do()
		return die()
	},
	"pause-before": func(ctx context.Context, gate string, do func() error) error {
		if err := pause(ctx, gate); err != nil {
			return err
		}
		return do()
	},
	"pause-after": func(ctx context.Context, gate string, do func() error) error {
		err := do()
		if paused := pause(ctx, gate); paused != nil {
			return paused
		}
		return err
	},
}

// Parse reads a plan. An empty one lets every request through.
func Parse(text string) (*Plan, error) {
	plan := &Plan{}
	for line := range strings.SplitSeq(text, ";") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		r, err := parseRule(strings.Fields(line))
		if err != nil {
			return nil, fmt.Errorf("fault rule %q: %w", line, err)
		}
		plan.rules = append(plan.rules, r)
	}
	return plan, nil
}

func parseRule(words []string) (*rule, error) {
	if len(words) < 3 || actions[words[0]] == nil {
		return nil, errors.New("want fail|lose|kill-before|kill-after|pause-before|pause-after OPS GLOB [n=N[+]] [gate=PATH]")
	}
	r := &rule{action: actions[words[0]], nth: 1}
	if words[1] != "*" {
		r.ops = strings.Split(strings.ToLower(words[1]), ",")
	}
	r.key = regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(words[2]), `\*`, ".*") + "$")
	for _, option := range words[3:] {
		name, value, _ := strings.Cut(option, "=")
		switch name {
		case "gate":
			r.gate = value
		case "n":
			value, r.onwards = strings.CutSuffix(value, "+")
			r.nth, _ = strconv.ParseInt(value, 10, 64)
			if r.nth < 1 {
				return nil, errors.New("n counts from 1")
			}
		default:
			return nil, fmt.Errorf("unknown option %s", option)
		}
	}
	// A request that runs beside the fatal one must not get through while the process is dying.
	r.onwards = r.onwards || words[0] == "kill-before"
	if strings.HasPrefix(words[0], "pause") != (r.gate != "") {
		return nil, errors.New("a pause, and nothing else, needs gate=PATH")
	}
	return r, nil
}

// Request carries out one request under the plan. Every rule counts it, and the first that is due acts.
func (p *Plan) Request(ctx context.Context, op, key string, do func() error) error {
	var due *rule
	for _, r := range p.rules {
		if r.count(op, key) && due == nil {
			due = r
		}
	}
	if due == nil {
		return do()
	}
	return due.action(ctx, due.gate, do)
}

// Intercept is Request in the form that store.Options takes.
func (p *Plan) Intercept(ctx context.Context, r store.Request, do func() error) error {
	return p.Request(ctx, string(r.Op), r.Key, do)
}

func (r *rule) count(op, key string) (due bool) {
	named := r.ops == nil || slices.Contains(r.ops, op) || store.Op(op).Writes() && slices.Contains(r.ops, "writes")
	if !named || !r.key.MatchString(key) {
		return false
	}
	n := r.seen.Add(1)
	return n == r.nth || r.onwards && n > r.nth
}

// Tripped reports whether any rule has come due. A test that fails each request in turn stops when none has.
func (p *Plan) Tripped() bool {
	return slices.ContainsFunc(p.rules, func(r *rule) bool { return r.seen.Load() >= r.nth })
}

func die() error {
	self, err := os.FindProcess(os.Getpid())
	if err == nil {
		err = self.Kill()
	}
	if err != nil {
		return err
	}
	select {}
}

// pause creates the file gate.paused, and returns when the file gate.go exists.
func pause(ctx context.Context, gate string) error {
	if err := os.WriteFile(gate+".paused", nil, 0o666); err != nil {
		return err
	}
	for {
		if _, err := os.Stat(gate + ".go"); err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(5 * time.Millisecond):
		}
	}
}
