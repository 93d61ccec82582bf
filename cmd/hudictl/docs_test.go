package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

// The pages run outside the checkout, where "go run" stands for the command that is already built.
const preamble = `set -euxo pipefail
go() { [[ $1 == run && $2 == ./cmd/hudictl ]] && hudictl "${@:3}"; }
`

func TestCommandsInTheDocsRun(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("skipped: needs bash")
	}
	for page, blocks := range testenv.Docs(t) {
		var script strings.Builder
		for _, block := range blocks {
			if block.Language == "sh" && !block.NotRun {
				script.WriteString(block.Text)
			}
		}
		if script.Len() > 0 {
			t.Run(page, func(t *testing.T) {
				t.Parallel()
				runPage(t, script.String())
			})
		}
	}
}

func runPage(t *testing.T, script string) {
	dir := t.TempDir()
	err := os.CopyFS(filepath.Join(dir, "examples"), os.DirFS(filepath.Join(testenv.Root(t), "examples")))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	bash := exec.CommandContext(t.Context(), "bash", "-c", preamble+script)
	bash.Dir, bash.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + t.TempDir()}
	if out, err := bash.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
