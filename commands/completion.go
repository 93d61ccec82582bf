package commands

import (
	"context"

	"github.com/hudictl/hudictl/commands/internal/cli"
	"github.com/hudictl/hudictl/internal/base/fault"
)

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
		Name:       "completion",
		Args:       "SHELL",
		ArgChoices: shells,
		Summary:    "print the completion script for bash, zsh or fish",
		Examples: []string{
			"source <(hudictl completion bash)",
			"hudictl completion zsh > ~/.zfunc/_hudictl",
			"hudictl completion fish > ~/.config/fish/completions/hudictl.fish",
		},
		Run: func(_ context.Context, s *session) error {
			script, ok := completionScripts[s.arg(0)]
			if !ok {
				return fault.Usage.New("unknown_shell", "there is no completion for %q; use %s", s.arg(0), cli.Either(shells))
			}
			return s.printLines([]string{script})
		},
	}
}
