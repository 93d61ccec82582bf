package cli

import (
	"slices"
	"strings"
)

// CompleteWord starts a request from a shell. It comes first, so nothing later on the line can make a command run.
const CompleteWord = "__complete"

// Complete returns what the last word could be the start of.
func Complete[S any](root *Command[S], words []string) []string {
	if len(words) == 0 {
		words = []string{""}
	}
	before, current := words[:len(words)-1], words[len(words)-1]
	if slices.Contains(before, "--") {
		return nil
	}
	// Bash makes three words of --flag=value.
	line := Split(root, slices.DeleteFunc(slices.Clone(before), func(word string) bool { return word == "=" }))
	return slices.DeleteFunc(line.offers(current), func(offer string) bool { return !strings.HasPrefix(offer, current) })
}

func (l *Line[S]) offers(current string) (offers []string) {
	if last := len(l.flags) - 1; last >= 0 && takesValue(l.flags[last].flag) && !l.flags[last].hasValue {
		return slices.Clone(choicesOf(l.flags[last].flag))
	}
	switch {
	case strings.HasPrefix(current, "-"):
		for _, flag := range l.Command.AllFlags() {
			offers = append(offers, dashed(flag.Names()[0]))
		}
	case l.Command.ArgChoices != nil:
		offers = slices.Clone(l.Command.ArgChoices)
	case l.stray == "":
		offers = l.Command.subcommandNames()
	}
	return offers
}
