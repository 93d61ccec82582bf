package tty

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/hudictl/hudictl/internal/base/phrase"
)

// Console is stderr: whole lines of notices, and below them one line of progress that is drawn over.
type Console struct {
	Out    io.Writer
	Screen Screen
	Level  slog.LevelVar
	JSON   bool

	mu    sync.Mutex
	drawn int // the width of the progress line on the screen
}

// Write prints whole lines.
func (c *Console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redraw("")
	return c.Out.Write(p)
}

// draw replaces the progress line.
func (c *Console) draw(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redraw(line)
}

func (c *Console) redraw(line string) {
	width := Width(line)
	if width > 0 || c.drawn > 0 {
		fmt.Fprintf(c.Out, "\r%s%s\r", line, strings.Repeat(" ", max(0, c.drawn-width)))
	}
	c.drawn = width
}

// Logger returns a logger that prints its notices here.
func (c *Console) Logger() *slog.Logger {
	json := slog.NewJSONHandler(c, &slog.HandlerOptions{ReplaceAttr: jsonNotice})
	return slog.New(&noticeHandler{console: c, json: json})
}

var levelNames = map[slog.Level]string{
	slog.LevelDebug: "debug", slog.LevelInfo: "info", slog.LevelWarn: "warning", slog.LevelError: "error",
}

func jsonNotice(_ []string, attr slog.Attr) slog.Attr {
	if attr.Value.Kind() == slog.KindString {
		attr.Value = slog.StringValue(phrase.WithoutSecrets(attr.Value.String()))
	}
	level, isLevel := attr.Value.Any().(slog.Level)
	switch {
	case attr.Key == slog.TimeKey && attr.Value.Kind() == slog.KindTime:
		return slog.Attr{}
	case attr.Key == slog.MessageKey:
		attr.Key = "message"
	case isLevel:
		attr.Value = slog.StringValue(levelNames[level])
	}
	return attr
}

// noticeHandler prints a notice as a JSON object or as its message. People see attributes only on debug lines.
type noticeHandler struct {
	console *Console
	json    slog.Handler
	attrs   []slog.Attr
}

func (h *noticeHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= h.console.Level.Level()
}

func (h *noticeHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &noticeHandler{h.console, h.json.WithAttrs(attrs), slices.Concat(h.attrs, attrs)}
}

func (h *noticeHandler) WithGroup(name string) slog.Handler {
	return &noticeHandler{h.console, h.json.WithGroup(name), h.attrs}
}

func (h *noticeHandler) Handle(ctx context.Context, record slog.Record) error {
	if h.console.JSON {
		return h.json.Handle(ctx, record)
	}
	sc, line := h.console.Screen, Message(record.Message)
	switch {
	case record.Level >= slog.LevelError:
		line = sc.Paint(Red, "error:") + " " + line
	case record.Level >= slog.LevelWarn:
		line = sc.Paint(Yellow, "warning:") + " " + line
	case record.Level < slog.LevelInfo:
		record.AddAttrs(h.attrs...)
		for attr := range record.Attrs {
			line += " " + Message(attr.String())
		}
		line = sc.Paint(faint, line)
	}
	_, err := fmt.Fprintln(h.console, line)
	return err
}
