package commands

import (
	"regexp"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

var (
	call      = regexp.MustCompile(`(?m)(?:^ *|[^#\n] |\()hudictl ((?:'[^']*'|"[^"]*"|[^|;&<>)#'"\n])*)`)
	shellWord = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s'"])+`)
	comment   = regexp.MustCompile(`(?m)(^| )# .*$`)
	redirect  = regexp.MustCompile(` 2>\S*`)
)

// checkCalls parses each hudictl line of a script without running it, and returns how many there are.
func checkCalls(t *testing.T, where, script string) int {
	t.Helper()
	script = redirect.ReplaceAllString(comment.ReplaceAllString(strings.ReplaceAll(script, "\\\n", " "), ""), "")
	calls := call.FindAllStringSubmatch(script, -1)
	for _, parts := range calls {
		words := shellWord.FindAllString(parts[1], -1)
		for i := range words {
			words[i] = strings.Trim(words[i], `'"`)
		}
		line := splitLine(rootCommand(), words)
		if line.stray == "" && (line.help || line.has("help") || line.has("version")) {
			continue
		}
		err := line.check()
		if err == nil && !strings.Contains(parts[1], "$") {
			err = line.parse(t.Context(), func(*cli.Context) error { return nil })
		}
		if err != nil {
			t.Errorf("%s: hudictl %s: %v", where, parts[1], err)
		}
	}
	return len(calls)
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, c := range rootCommand().family() {
		if checkCalls(t, c.path, strings.Join(c.allExamples(), "\n")) == 0 {
			t.Errorf("%s has no example", c.path)
		}
	}
}

// The others are run by the tests of cmd/hudictl.
func TestCommandsInTheDocsThatCannotRunParse(t *testing.T) {
	for page, blocks := range testenv.Docs(t) {
		for _, block := range blocks {
			if block.NotRun {
				checkCalls(t, page, block.Text)
			}
			if block.Language == "" || block.Language == "bash" || block.Language == "shell" || block.Language == "console" {
				t.Errorf("%s: mark this block sh, so that it is run, or text:\n%s", page, block.Text)
			}
		}
	}
}
