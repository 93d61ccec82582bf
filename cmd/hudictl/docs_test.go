package main

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/must"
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

var (
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// notInAnchor is what a heading loses when it becomes the target of a link.
	notInAnchor = regexp.MustCompile(`[^a-z0-9 _-]`)
)

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	for _, page := range testenv.Pages(t) {
		for _, parts := range link.FindAllStringSubmatch(string(must.Get(os.ReadFile(page))), -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(parts[1], filepath.Base(page)))
			if _, err := os.Stat(target); err != nil || parts[2] != "" && !hasHeading(target, parts[2]) {
				t.Errorf("%s: %s leads nowhere", page, parts[0][1:])
			}
		}
	}
}

func hasHeading(page, anchor string) bool {
	headings := heading.FindAllStringSubmatch(string(must.Get(os.ReadFile(page))), -1)
	return slices.ContainsFunc(headings, func(parts []string) bool {
		return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(parts[1]), ""), " ", "-") == anchor
	})
}
