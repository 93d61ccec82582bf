package main

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTheSummaryGivesMediansAndPeaks(t *testing.T) {
	figureOf := func(work string, peak int64, ours ...int) figure {
		samples := [][]sample{nil, {{wall: 10 * time.Second, peak: 7 << 20}}}
		for _, wall := range ours {
			samples[0] = append(samples[0], sample{wall: time.Duration(wall) * time.Second, peak: peak << 20})
		}
		return figure{work, *contest{sides: []side{{}, {label: "a & b"}}, maxRatio: 0.5, maxMiB: 512}.outcome(samples)}
	}
	figures := []figure{figureOf("quick", 100, 9, 1, 4), figureOf("slow", 100, 6), figureOf("large", 513, 1)}
	want := `| quick | 4.00 s | 100 | a & b | 10.00 s (runs: 1) | 7 | 0.400 | 0.5 |
| slow | 6.00 s | 100 | a & b | 10.00 s | 7 | 0.600 | 0.5 |
| large | 1.00 s | 513 | a & b | 10.00 s | 7 | 0.100 | 0.5 |
`
	if got := tableOf(figures); !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s", got)
	}
	var chart struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(chartOf(figures)), &chart); err != nil ||
		!slices.Contains(chart.Texts, "0.60 of a & b's 10.00 s") {
		t.Errorf("the chart says %q: %v", chart.Texts, err)
	}
}

func TestHeadlineIsItsWorkloads(t *testing.T) {
	chosen, err := choose([]string{headlineName})
	if err != nil || !slices.EqualFunc(chosen, headline, func(w workload, name string) bool { return w.name == name }) {
		t.Errorf("%d workloads are chosen: %v", len(chosen), err)
	}
}

func TestRequestsSideBySideAreOneLinkOfAChain(t *testing.T) {
	var seen traffic
	for _, r := range [][2]int64{{1, 20}, {22, 40}, {21, 41}, {30, 50}, {45, 65}, {66, 86}} {
		seen.requests = append(seen.requests, request{start: time.UnixMilli(r[0]), end: time.UnixMilli(r[1])})
	}
	if got := seen.chain(); got != 4 {
		t.Errorf("the chain has %d links, not 4", got)
	}
}
