package clitest

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/metatabletest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

var update = flag.Bool("update-stories", false, "rewrite the files that a story's cmp finds different")

// story is the state of one running story.
type story struct {
	t         testing.TB
	processes map[string]*process
}

type storyKey struct{}

func storyOf(ts *testscript.TestScript) *story {
	s, _ := ts.Value(storyKey{}).(*story)
	return s
}

// RunStories runs each .txtar file in dir as a subtest. docs/dev/testing.md lists the commands that they can use.
func RunStories(t *testing.T, dir string) {
	t.Helper()
	root := testenv.Root(t)
	deadline, _ := t.Deadline()
	testscript.Run(t, testscript.Params{
		Dir:                dir,
		Deadline:           deadline,
		UpdateScripts:      *update,
		RequireUniqueNames: true,
		Setup: func(env *testscript.Env) error {
			tb, _ := env.T().(testing.TB)
			env.Values[storyKey{}] = &story{t: tb, processes: map[string]*process{}}
			env.Setenv("ROOT", root)
			env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":     step("CODE [VAR=VALUE...] PROGRAM [ARG...]", 2, exits),
			"start":     step("NAME [VAR=VALUE...] PROGRAM [ARG...]", 2, start),
			"feed":      step("NAME [FILE]", 1, feed),
			"signal":    step("NAME INT|TERM|KILL|STOP|CONT", 2, sendSignal),
			"finish":    step("NAME CODE", 2, finish),
			"await":     step("FILE [REGEXP]", 1, await),
			"touch":     step("FILE", 1, touch),
			"json":      step("PATH WANT [FILE]", 2, assertJSON),
			"setjson":   step("VAR PATH [FILE]", 2, setJSON),
			"setmatch":  step("VAR REGEXP [FILE]", 2, setMatch),
			"jsonlines": step("FILE [KEY...]", 1, jsonLines),
			"lines":     step("N [FILE]", 1, countLines),
			"cmpsorted": step("FILE FILE", 2, cmpSorted),
			"files":     step("N GLOB", 2, countFiles),
			"ls":        step("GLOB", 1, listFiles),
			"setfile":   step("VAR GLOB", 2, setFile),
			"tree":      step("DIR", 1, tree),
			"shared":    step("VAR PATH", 2, shared),
			"index":     step("TABLE [PARTITION...]", 1, buildMetadata),
			"unpack":    step("CASE DIR", 2, unpack),
		},
	})
}

func step(usage string, minArgs int, run func(*testscript.TestScript, []string)) func(*testscript.TestScript,
	bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < minArgs {
			ts.Fatalf("takes no ! and wants %s", usage)
		}
		run(ts, args)
	}
}

func number(ts *testscript.TestScript, text string) int {
	n, err := strconv.Atoi(text)
	ts.Check(err)
	return n
}

func shared(ts *testscript.TestScript, args []string) {
	ts.Setenv(args[0], testenv.Shared(storyOf(ts).t, filepath.FromSlash(args[1])))
}

func unpack(ts *testscript.TestScript, args []string) {
	ts.Check(os.Rename(testenv.UnpackTable(storyOf(ts).t, args[0]), ts.MkAbs(args[1])))
}

func buildMetadata(ts *testscript.TestScript, args []string) {
	ctx := context.Background()
	st, err := store.Open(ctx, ts.MkAbs(args[0]), store.Options{})
	ts.Check(err)
	ts.Check(errors.Join(metatabletest.Build(ctx, st, args[1:]...), st.Close()))
}
