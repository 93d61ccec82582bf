package commands

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/hudictl/hudictl/internal/base/phrase"
)

// screen is what an output stream can show.
type screen struct {
	terminal bool
	colour   bool
	width    int // 0 unless it is a terminal
}

func screenOf(file *os.File) screen {
	if !term.IsTerminal(int(file.Fd())) {
		return screen{}
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil || width <= 0 {
		width = 80
	}
	return screen{terminal: true, width: width, colour: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// style is a parameter of the terminal's "select graphic rendition".
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

const reset = "\x1b[0m"

func (sc screen) paint(st style, text string) string {
	if !sc.colour || st == plain || text == "" {
		return text
	}
	return "\x1b[" + string(st) + "m" + text + reset
}

// printable escapes control characters other than line ends, so that stored text cannot drive the terminal.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r != '\n' && phrase.IsControl(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// message is printable for what hudictl says, as opposed to what a table holds.
func message(text string) string { return printable(phrase.WithoutSecrets(text)) }

// console is stderr: whole lines of notices, and below them one line of progress that is drawn over.
type console struct {
	out    io.Writer
	screen screen
	level  slog.LevelVar
	json   bool

	mu    sync.Mutex
	drawn int // the width of the progress line on the screen
}

// Write prints whole lines.
func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redraw("")
	return c.out.Write(p)
}

// draw replaces the progress line.
func (c *console) draw(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redraw(line)
}

func (c *console) redraw(line string) {
	width := displayWidth(line)
	if width > 0 || c.drawn > 0 {
		fmt.Fprintf(c.out, "\r%s%s\r", line, strings.Repeat(" ", max(0, c.drawn-width)))
	}
	c.drawn = width
}

func (c *console) handler() slog.Handler {
	return &noticeHandler{console: c, json: slog.NewJSONHandler(c, &slog.HandlerOptions{ReplaceAttr: jsonNotice})}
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
	console *console
	json    slog.Handler
	attrs   []slog.Attr
}

func (h *noticeHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= h.console.level.Level()
}

func (h *noticeHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &noticeHandler{h.console, h.json.WithAttrs(attrs), slices.Concat(h.attrs, attrs)}
}

func (h *noticeHandler) WithGroup(name string) slog.Handler {
	return &noticeHandler{h.console, h.json.WithGroup(name), h.attrs}
}

func (h *noticeHandler) Handle(ctx context.Context, record slog.Record) error {
	if h.console.json {
		return h.json.Handle(ctx, record)
	}
	sc, line := h.console.screen, message(record.Message)
	switch {
	case record.Level >= slog.LevelError:
		line = sc.paint(red, "error:") + " " + line
	case record.Level >= slog.LevelWarn:
		line = sc.paint(yellow, "warning:") + " " + line
	case record.Level < slog.LevelInfo:
		record.AddAttrs(h.attrs...)
		for attr := range record.Attrs {
			line += " " + message(attr.String())
		}
		line = sc.paint(faint, line)
	}
	_, err := fmt.Fprintln(h.console, line)
	return err
}
