package tty

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/hudictl/hudictl/internal/base/phrase"
)

// redrawEvery is also how long work runs before any progress is shown.
const redrawEvery = 200 * time.Millisecond

const barWidth = 12

// Meter shows the progress of long work on a terminal.
type Meter struct {
	Console *Console
	Enabled bool

	mu    sync.Mutex
	phase string
	total int64
	began time.Time // zero while no phase is shown
	next  time.Time
}

// Update takes running totals for one phase, such as "reading". The total of bytes is 0 when it is not known.
func (m *Meter) Update(phase string, rows, bytes, total int64) {
	if !m.Enabled {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if m.began.IsZero() || phase != m.phase || total != m.total {
		m.phase, m.total, m.began, m.next = phase, total, now, now.Add(redrawEvery)
	}
	if now.Before(m.next) {
		return
	}
	m.next = now.Add(redrawEvery)
	m.Console.draw(Truncate(m.line(rows, bytes, now.Sub(m.began)), m.Console.Screen.Width-1))
}

func (m *Meter) line(rows, bytes int64, elapsed time.Duration) string {
	parts := []string{m.phase}
	if m.total > 0 {
		percent := int(min(bytes, m.total) * 100 / m.total)
		bar := strings.Repeat("█", percent*barWidth/100)
		parts = append(parts, fmt.Sprintf("%d%% |%-*s|", percent, barWidth, bar))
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

// Stop wipes the progress line. A later update starts a new one.
func (m *Meter) Stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.began = time.Time{}
	m.Console.draw("")
}
