package commands

import (
	"regexp"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/commands/internal/cli"
	"github.com/hudictl/hudictl/internal/base/fault"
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
		line := cli.Split(rootCommand(), words)
		if line.WantsHelp() || line.Command.Run == nil && line.Has("version") {
			continue
		}
		_, err := line.Parse()
		hasVariable := strings.Contains(parts[1], "$")
		if err != nil && (!hasVariable || fault.CodeOf(err) != "bad_flag_value") {
			t.Errorf("%s: hudictl %s: %v", where, parts[1], err)
		}
	}
	return len(calls)
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, c := range rootCommand().All() {
		if checkCalls(t, c.Name, strings.Join(c.AllExamples(), "\n")) == 0 {
			t.Errorf("%s has no example", c.Name)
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

// A flag before its command is split from its value without knowing the command.
func TestAFlagTakesAValueInEveryCommandOrInNone(t *testing.T) {
	takes := map[string]bool{}
	for _, c := range rootCommand().All() {
		seen := map[string]bool{}
		for _, flag := range c.AllFlags() {
			for _, name := range flag.Names() {
				if earlier, known := takes[name]; seen[name] || known && earlier != flag.TakesValue() {
					t.Errorf("%s: %s clashes with another flag of that name", c.Name, name)
				}
				takes[name], seen[name] = flag.TakesValue(), true
			}
		}
	}
}
