package main

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"
	"time"
)

// total has a side's median times and its highest peak.
type total struct {
	side
	sample
	fastest, slowest time.Duration
	runs             int
}

// outcome is what a contest found.
type outcome struct {
	contest
	totals []total
}

func (c contest) outcome(samples [][]sample) *outcome {
	o := &outcome{contest: c}
	for i, taken := range samples {
		t := total{side: c.sides[i], runs: len(taken)}
		var walls, cpus []time.Duration
		for _, s := range taken {
			walls, cpus, t.peak = append(walls, s.wall), append(cpus, s.cpu), max(t.peak, s.peak)
		}
		t.wall, t.cpu, t.fastest, t.slowest = median(walls), median(cpus), slices.Min(walls), slices.Max(walls)
		o.totals = append(o.totals, t)
	}
	return o
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return (times[len(times)/2] + times[(len(times)-1)/2]) / 2
}

func (o *outcome) ratio(of func(total) time.Duration) float64 {
	perRow := func(t total) float64 { return of(t).Seconds() / float64(cmp.Or(t.rows, 1)) }
	return perRow(o.totals[0]) / perRow(o.totals[1])
}

func wallOf(t total) time.Duration { return t.wall }

func (o *outcome) peakMiB() int64 { return o.totals[0].peak >> 20 }

func (o *outcome) report() string {
	var out strings.Builder
	for _, t := range o.totals {
		fmt.Fprintf(&out, "  %-16s %7.3f s (%.3f to %.3f in %d runs)",
			t.label, t.wall.Seconds(), t.fastest.Seconds(), t.slowest.Seconds(), t.runs)
		if t.call == nil {
			fmt.Fprintf(&out, "  cpu %6.2f s  peak %5d MiB", t.cpu.Seconds(), t.peak>>20)
		}
		out.WriteByte('\n')
	}
	if len(o.totals) > 1 {
		fmt.Fprintf(&out, "  time ratio %.3f%s", o.ratio(wallOf), verdict(o.ratio(wallOf), o.maxRatio))
		if o.totals[1].call == nil {
			fmt.Fprintf(&out, " (cpu ratio %.3f)", o.ratio(func(t total) time.Duration { return t.cpu }))
		}
		out.WriteByte('\n')
	}
	if o.maxMiB > 0 {
		fmt.Fprintf(&out, "  peak MiB %d%s\n", o.peakMiB(), verdict(o.peakMiB(), o.maxMiB))
	}
	return out.String()
}

func verdict[N int | int64 | float64](got, limit N) string {
	switch {
	case limit == 0:
		return ""
	case got > limit:
		return fmt.Sprintf(", MISSES the target of %v", limit)
	}
	return fmt.Sprintf(", within the target of %v", limit)
}

// figure is a headline workload's outcome.
type figure struct {
	work string
	outcome
}

func seconds(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.3f s", d.Seconds())
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

// tableOf gives Markdown.
func tableOf(figures []figure) string {
	var out strings.Builder
	out.WriteString("| Work | hudictl | Peak MiB | Peer | Its time | Its peak | Ratio | Target |\n" +
		"|---|---|---|---|---|---|---|---|\n")
	for _, f := range figures {
		ours, theirs, theirPeak := f.totals[0], f.totals[1], ""
		if theirs.call == nil {
			theirPeak = fmt.Sprint(theirs.peak >> 20)
		}
		theirTime := seconds(theirs.wall)
		if theirs.runs < ours.runs {
			theirTime += fmt.Sprintf(" (runs: %d)", theirs.runs)
		}
		fmt.Fprintf(&out, "| %s | %s | %d | %s | %s | %s | %.3f | %v |\n",
			f.work, seconds(ours.wall), f.peakMiB(), theirs.label, theirTime, theirPeak, f.ratio(wallOf), f.maxRatio)
	}
	return out.String()
}

// chartOf draws, for each figure, hudictl's time as a part of the peer's, and a tick at the target.
func chartOf(figures []figure) string {
	const left, whole, top, step, bar = 380, 340, 40, 26, 16
	longest := 1.0
	for _, f := range figures {
		longest = max(longest, f.ratio(wallOf))
	}
	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 980 %d" font-family="sans-serif" `+
		`font-size="13" fill="#222">`+"\n"+
		`<rect width="100%%" height="100%%" fill="#fff"/>`+"\n"+
		`<text x="%d" y="22" font-weight="bold">hudictl's time (blue) within the peer's (grey); `+
		`the tick is the target</text>`+"\n",
		top+step*len(figures)+8, left)
	for i, f := range figures {
		y, scale := top+step*i, whole/longest
		fmt.Fprintf(&out, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", left-10, y+bar-3, html.EscapeString(f.work))
		rect := func(x, width float64, grow int, colour string) {
			fmt.Fprintf(&out, `<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/>`+"\n", left+x, y-grow, width,
				bar+2*grow, colour)
		}
		rect(0, scale, 0, "#ddd")
		rect(0, scale*f.ratio(wallOf), 0, "#2a6fb0")
		rect(scale*f.maxRatio-1, 2, 3, "#222")
		fmt.Fprintf(&out, `<text x="%d" y="%d">%.2f of %s's %s</text>`+"\n",
			left+whole+10, y+bar-3, f.ratio(wallOf), html.EscapeString(f.totals[1].label), seconds(f.totals[1].wall))
	}
	return out.String() + "</svg>\n"
}
