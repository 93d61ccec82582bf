package writer_test

import (
	"errors"
	"testing"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/datafile"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/internal/protocol/writer"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/protocoltest"
	"github.com/hudictl/hudictl/markers"
)

func TestAWriteWithAnIDHappensOnce(t *testing.T) {
	for _, pipeline := range []string{"", "p"} {
		ctx, tbl := t.Context(), protocoltest.New(t, config.Spec{})
		opts := writer.Options{Pipeline: pipeline, WriteID: "batch-1"}
		slow, first := tbl.Begin("slow", opts), tbl.Begin("first", opts)
		must.Do(t, first.Report())

		again := writer.New(tbl.Client, *tbl.Look(), opts)
		for _, done := range []*txn.Done{
			must.Get(slow.Finish(ctx, slow.Outcome)), must.Get(again.Begin(ctx, coordinator.Claim{})),
		} {
			if done == nil || done.Instant != first.Instant {
				t.Errorf("pipeline %q: another attempt got %+v, want the instant %s", pipeline, done, first.Instant)
			}
		}
		slow.Close(ctx)
		again.Close(ctx)
		tbl.WantStored(first.Path)
	}
}

func TestAWriteOfUnknownOutcomeKeepsItsFilesAndNamesTheIDToRetryWith(t *testing.T) {
	ctx, tbl := t.Context(), protocoltest.New(t, config.Spec{})
	w := tbl.Faulty("fail create */timeline/*.commit").Begin("a", writer.Options{})
	unknown, ok := errors.AsType[*writer.UnknownError](w.Report())
	if !ok {
		t.Fatal("the outcome is not unknown")
	}

	again := writer.New(tbl.Client, *tbl.Look(), writer.Options{WriteID: unknown.WriteID})
	defer again.Close(ctx)
	if done := must.Get(again.Begin(ctx, coordinator.Claim{})); done == nil || done.Instant != w.Instant {
		t.Errorf("the retry got %+v, want the instant %s", done, w.Instant)
	}
	tbl.WantVisible(w.Path)
}

func TestAWriterThatWasGivenUpCanNeitherMarkNorReport(t *testing.T) {
	tbl := protocoltest.New(t, config.Spec{})
	w := tbl.Begin("a", writer.Options{})
	tbl.Expire()
	next := tbl.Write("b")

	more := datafile.Planned{Name: filename.Base("c", filename.Token(0), w.Instant), Kind: markers.Create}
	protocoltest.WantCode(t, w.Target().Mark(t.Context(), more), "fenced")
	protocoltest.WantCode(t, w.Report(), "fenced")
	tbl.WantStored(next.Path)
}

func TestAClaimKeepsOutOnlyTheWritersOfItsPartitions(t *testing.T) {
	ctx, tbl := t.Context(), protocoltest.New(t, config.Spec{})
	claim := coordinator.ClaimOf(protocoltest.Partition)
	holder := tbl.BeginClaiming("a", writer.Options{}, claim)
	tbl.BeginClaiming("b", writer.Options{}, coordinator.ClaimOf("city=oslo"))

	w := writer.New(tbl.Client, *tbl.Look(), writer.Options{})
	defer w.Close(ctx)
	_, err := w.Begin(ctx, claim)
	protocoltest.WantCode(t, err, "claimed")
	must.Do(t, holder.Report())
	must.Get(w.Begin(ctx, claim))
}

func TestCloseRemovesTheFilesOfAWriterThatHasNotReported(t *testing.T) {
	tbl := protocoltest.New(t, config.Spec{})
	tbl.Begin("plain", writer.Options{}).Close(t.Context())
	tbl.WantStored()
	tbl.WantNothingPending()

	reported := tbl.Stage("reported", "p")
	tbl.Begin("unreported", writer.Options{Pipeline: "p"}).Close(t.Context())
	tbl.WantStored(reported.Path)
}

func TestACheckpointWaitsForALiveWriterAndLetsNoOtherJoinIt(t *testing.T) {
	tbl := protocoltest.New(t, config.Spec{})
	slow := tbl.Begin("slow", writer.Options{Pipeline: "p"})
	_, err := tbl.Checkpoint("p")
	protocoltest.WantCode(t, err, "writers_pending")
	if later := tbl.Begin("later", writer.Options{Pipeline: "p"}); later.Instant <= slow.Instant {
		t.Errorf("a writer got %s after %s was sealed", later.Instant, slow.Instant)
	}
}

func TestACheckpointTakesOnlyReportedRows(t *testing.T) {
	tbl := protocoltest.New(t, config.Spec{})
	reported := tbl.Stage("reported", "p")
	tbl.Begin("dead", writer.Options{Pipeline: "p"})
	tbl.Expire()

	if taken := must.Get(tbl.Checkpoint("p")); taken.Progress.Records != 1 {
		t.Errorf("the checkpoint is %+v, want one row", taken)
	}
	tbl.WantVisible()
	must.Get(tbl.Commit("p", 0))
	tbl.WantVisible(reported.Path)
	tbl.WantStored(reported.Path)
}

func TestCommitsGoInOrderAndOnlyAsFarAsTheCheckpoints(t *testing.T) {
	tbl := protocoltest.New(t, config.Spec{})
	a := tbl.Stage("a", "p")
	first := must.Get(tbl.Checkpoint("p"))
	b := tbl.Stage("b", "p")
	must.Get(tbl.Checkpoint("p"))
	must.Get(tbl.Commit("p", first.Checkpoint))
	tbl.WantVisible(a.Path)

	c := tbl.Stage("c", "p")
	must.Get(tbl.Commit("p", 0))
	tbl.WantVisible(a.Path, b.Path)

	must.Get(tbl.Checkpoint("p"))
	d := tbl.Stage("d", "p")
	must.Get(tbl.Checkpoint("p"))
	must.Get(tbl.Commit("p", 0))
	writes := tbl.Look().History.Active.Writes().Completed().ByCompletion()
	if len(writes) != 5 || writes[3].Time != c.Instant || writes[4].Time != d.Instant {
		t.Errorf("the writes completed as %v, want %s and %s last", writes, c.Instant, d.Instant)
	}
}
