package collect

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/protocol/token"
	"github.com/hudictl/hudictl/timeline"
)

// A writer reports once for an instant, under its slot. The slot leads the write token of its files, and stands in the
// sequence number of its rows, which keep it when a later writer of the instant carries them into another file.

func slotOfFile(file timeline.WriteStat) int {
	name, _ := filename.Parse(path.Base(file.Path))
	first, _, _ := strings.Cut(name.Token, "-")
	slot, _ := strconv.Atoi(first)
	return slot
}

func slotOfRow(seqno string) int {
	_, rest, _ := strings.Cut(seqno, "_")
	middle, _, _ := strings.Cut(rest, "_")
	slot, _ := strconv.Atoi(middle)
	return slot
}

func slotsOf(files []timeline.WriteStat) []int {
	slots := make([]int, len(files))
	for i, file := range files {
		slots[i] = slotOfFile(file)
	}
	slices.Sort(slots)
	return slices.Compact(slots)
}

func within(files []timeline.WriteStat, slots []int) []timeline.WriteStat {
	elsewhere := func(f timeline.WriteStat) bool { return !slices.Contains(slots, slotOfFile(f)) }
	return slices.DeleteFunc(slices.Clone(files), elsewhere)
}

func without(files []timeline.WriteStat, slots []int) []timeline.WriteStat {
	inSlots := func(f timeline.WriteStat) bool { return slices.Contains(slots, slotOfFile(f)) }
	return slices.DeleteFunc(slices.Clone(files), inSlots)
}

// filesOf returns the files of an instant that has completed or is staged, and false for any other.
func (p *pinned) filesOf(ctx context.Context, at timeline.Time) ([]timeline.WriteStat, bool, error) {
	if instant, found := p.line.All.Find(at); found && !instant.Pending() {
		commit, err := p.History.Commit(ctx, instant)
		if err != nil {
			return nil, false, err
		}
		return commit.Files(), true, nil
	}
	for _, pending := range p.staged {
		if pending.instant == at {
			return pending.files, true, nil
		}
	}
	return nil, false, nil
}

// AbortedError ends an uncommitted read when rows that it may have shown have ceased to exist.
type AbortedError struct {
	// Instants are those whose rows the reader is to discard.
	Instants []timeline.Time
	// Token goes on from the rows that are left.
	Token    string
	pipeline string
}

func (a *AbortedError) Error() string {
	discard := "none of its rows had been shown"
	if len(a.Instants) > 0 {
		discard = fmt.Sprintf("discard the rows of instant %s", strings.Trim(fmt.Sprint(a.Instants), "[]"))
	}
	return fmt.Sprintf("pipeline %s has withdrawn uncommitted rows; %s, and go on with --token %s",
		a.pipeline, discard, phrase.Word(a.Token))
}

// Fields gives scripts the way on.
func (a *AbortedError) Fields() map[string]any {
	return map[string]any{"token": a.Token, "instants": append([]timeline.Time{}, a.Instants...)}
}

// checkReports fails with AbortedError if the token's pipeline has aborted a write, or dropped a file of its step.
func (p *pinned) checkReports(ctx context.Context, t token.Token) error {
	var gone []timeline.Time
	for _, instant := range shownInstants(t) {
		files, exists, err := p.filesOf(ctx, instant)
		if err != nil {
			return err
		}
		reading := t.Step != nil && t.Step.Kind == token.Reports && t.Step.Instant == instant
		if !exists || reading && len(within(files, t.Step.Slots)) != t.Step.Files {
			gone = append(gone, instant)
		}
	}
	if len(gone) == 0 && t.Aborts == p.aborts {
		return nil
	}
	t.Aborts = p.aborts
	return fault.HistoryChanged.New("aborted", "%w", &AbortedError{gone, forgetting(t, gone).String(), t.Query.Pipeline})
}
