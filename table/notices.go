package table

import (
	"context"
	"log/slog"

	"github.com/hudictl/hudictl/internal/base/phrase"
)

// discreet hides the secrets of URLs in notices, as errors do, whoever's logger gets them.
type discreet struct{ slog.Handler }

func withoutSecrets(log *slog.Logger) *slog.Logger {
	if log == nil {
		return nil
	}
	return slog.New(discreet{log.Handler()})
}

func (h discreet) Handle(ctx context.Context, record slog.Record) error {
	record.Message = phrase.WithoutSecrets(record.Message)
	return h.Handler.Handle(ctx, record)
}

func (h discreet) WithAttrs(attrs []slog.Attr) slog.Handler {
	return discreet{h.Handler.WithAttrs(attrs)}
}

func (h discreet) WithGroup(name string) slog.Handler { return discreet{h.Handler.WithGroup(name)} }
