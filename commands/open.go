package commands

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

type runner = func(context.Context, *session) error

// onTable returns a Run that opens TABLE, and passes it on.
func onTable(run func(ctx context.Context, s *session, t *table.Table) error) runner {
	return func(ctx context.Context, s *session) error {
		t, err := table.Open(ctx, s.arg(0), s.tableOptions())
		if err != nil {
			return err
		}
		defer t.Close()
		return run(ctx, s, t)
	}
}

// onInstant is onTable for a command whose second argument is an INSTANT, which is empty if it was left out.
func onInstant(run func(context.Context, *session, *table.Table, timeline.Time) error) runner {
	return onTable(func(ctx context.Context, s *session, t *table.Table) error {
		if strings.Trim(s.arg(1), "0123456789") != "" {
			return fault.Usage.New("no_such_instant",
				"%q is not an instant, which is digits such as 20260301120000000; `hudictl timeline` lists them", s.arg(1))
		}
		return run(ctx, s, t, timeline.Time(s.arg(1)))
	})
}

func (s *session) tableOptions() table.Options {
	return table.Options{
		Logger:       s.log,
		LeaseWait:    max(s.flags.Duration("lease-wait"), time.Nanosecond), // the library takes zero for its default
		LeaseTTL:     s.flags.Duration("lease-ttl"),
		NoLease:      s.flags.Bool("no-lease"),
		TimelineZone: s.flags.String("timeline-zone"),
		Calendar:     s.flags.String("calendar"),
		Memory:       s.flags.Int64("memory"),
		Progress:     func(p table.Progress) { s.meter.Update(p.Phase, p.Rows, p.Bytes, p.TotalBytes) },
		Confirm:      s.confirm,
		Intercept:    s.request,
	}
}

// request sends a request to the store, through the interceptor if there is one, and shows it under -v.
func (s *session) request(ctx context.Context, r table.Request, do func() error) (err error) {
	if s.log.Enabled(ctx, slog.LevelDebug) {
		defer func(start time.Time) {
			attrs := []any{"op", string(r.Op), "key", r.Key, "ms", float64(time.Since(start).Microseconds()) / 1000}
			if r.More > 0 {
				attrs = append(attrs, "more_keys", r.More)
			}
			if err != nil {
				attrs = append(attrs, "error", err.Error())
			}
			s.log.DebugContext(ctx, "request", attrs...)
		}(time.Now())
	}
	if s.intercept != nil {
		return s.intercept(ctx, string(r.Op), r.Key, do)
	}
	return do()
}
