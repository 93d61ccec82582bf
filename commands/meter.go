package commands

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/hudictl/hudictl/internal/base/phrase"
)

// redrawEvery is also how long work runs before any progress is shown.
const redrawEvery = 200 * time.Millisecond

// meter shows the progress of long work on a terminal.
type meter struct {
	console *console
	enabled bool

	mu    sync.Mutex
	bar   *progressbar.ProgressBar
	phase string
	total int64
	began time.Time
	next  time.Time
}

// update takes running totals for one phase, such as "reading". The total of bytes is 0 when it is not known.
func (m *meter) update(phase string, rows, bytes, total int64) {
	if !m.enabled {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if m.bar == nil || phase != m.phase || total != m.total {
		m.begin(phase, total, now)
	}
	if now.Before(m.next) {
		return
	}
	m.next = now.Add(redrawEvery)
	m.console.draw(truncate(m.line(rows, bytes, now.Sub(m.began)), m.console.screen.width-1))
}

func (m *meter) begin(phase string, total int64, now time.Time) {
	m.phase, m.total, m.began, m.next = phase, total, now, now.Add(redrawEvery)
	m.bar = progressbar.NewOptions64(max(total, 1),
		progressbar.OptionSetWriter(io.Discard), progressbar.OptionSetWidth(12),
		progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false))
}

func (m *meter) line(rows, bytes int64, elapsed time.Duration) string {
	parts := []string{m.phase}
	if m.total > 0 && m.bar.Set64(min(bytes, m.total)) == nil {
		parts = append(parts, strings.TrimSpace(m.bar.String()))
	}
	parts = append(parts, phrase.Plural(rows, "row"))
	if bytes == 0 {
		return strings.Join(parts, "  ")
	}
	rate := float64(bytes) / elapsed.Seconds()
	parts = append(parts, phrase.Bytes(bytes), phrase.Bytes(int64(rate))+"/s")
	if bytes < m.total {
		left := time.Duration(float64(m.total-bytes)/rate+1) * time.Second
		parts = append(parts, fmt.Sprint(left, " left"))
	}
	return strings.Join(parts, "  ")
}

// stop wipes the progress line. A later update starts a new one.
func (m *meter) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bar = nil
	m.console.draw("")
}
