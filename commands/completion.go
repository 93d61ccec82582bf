package commands

import (
	"context"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/base/fault"
)

// completeWord starts a request from a shell. It comes first, so nothing on the rest of the line can make a command run.
const completeWord = "__complete"

var shells = []string{"bash", "zsh", "fish"}

// Each script sends the words up to the cursor, and falls back on file names when nothing is offered.
var completionScripts = map[string]string{
	"bash": `_hudictl() {
	local IFS=$'\n'
	COMPREPLY=($("${COMP_WORDS[0]}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _hudictl hudictl`,
	"zsh": `#compdef hudictl
_hudictl() {
	local -a offers
	offers=(${(f)"$(${words[1]} __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	if (( ${#offers} )); then compadd -a offers; else _files; fi
}
if [[ ${funcstack[1]} == _hudictl ]]; then _hudictl "$@"; else compdef _hudictl hudictl; fi`,
	"fish": `function __hudictl_offers
	set -l words (commandline -opc)
	set -l current (commandline -ct)
	set -l offers (command $words[1] __complete $words[2..] "$current" 2>/dev/null)
	if set -q offers[1]
		printf '%s\n' $offers
	else
		__fish_complete_path "$current"
	end
end
complete -c hudictl -f -a '(__hudictl_offers)'`,
}

func completionCommand() *command {
	return &command{
		name:    "completion",
		heading: other,
		args:    "SHELL",
		summary: "print the completion script for bash, zsh or fish",
		examples: []string{
			"source <(hudictl completion bash)",
			"hudictl completion zsh > ~/.zfunc/_hudictl",
			"hudictl completion fish > ~/.config/fish/completions/hudictl.fish",
		},
		run: func(_ context.Context, s *session) error {
			script, ok := completionScripts[s.arg(0)]
			if !ok {
				return fault.Usage.New("unknown_shell", "there is no completion for %q; use %s", s.arg(0), either(shells))
			}
			return s.printLines([]string{script})
		},
	}
}

// complete returns what the last word could be the start of.
func complete(root *command, words []string) []string {
	if len(words) == 0 {
		words = []string{""}
	}
	before, current := words[:len(words)-1], words[len(words)-1]
	if slices.Contains(before, "--") {
		return nil
	}
	// Bash makes three words of --flag=value.
	line := splitLine(root, slices.DeleteFunc(slices.Clone(before), func(word string) bool { return word == "=" }))
	return slices.DeleteFunc(line.offers(current), func(offer string) bool { return !strings.HasPrefix(offer, current) })
}

func (l *commandLine) offers(current string) (offers []string) {
	if last := len(l.flags) - 1; last >= 0 && takesValue(l.flags[last].flag) && !l.flags[last].hasValue {
		return slices.Clone(choicesOf(l.flags[last].flag))
	}
	switch {
	case strings.HasPrefix(current, "-"):
		for _, flag := range l.command.allFlags() {
			offers = append(offers, dashed(flag.Names()[0]))
		}
	case l.command.args == "SHELL":
		offers = slices.Clone(shells)
	case l.stray == "":
		for _, sub := range l.command.subcommands {
			offers = append(offers, sub.name)
		}
	}
	return offers
}
