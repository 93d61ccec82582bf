// Package cli parses a command line against a tree of commands, and makes help, completion and the manual from that
// same tree.
//
// urfave/cli defines the flags and holds their values. The line is split here, since that library stops reading flags
// at the first argument, and here they may stand anywhere.
package cli

import (
	"context"
	"slices"
	"strings"
)

// Command describes one command. It has either Run or Subcommands. S is what the program passes to Run.
type Command[S any] struct {
	Name string
	// Args names the arguments, as in "TABLE [INSTANT]" or "TABLE [FILE...]". Their number is checked before Run.
	Args       string
	ArgChoices []string // what completion offers for an argument
	Summary    string   // one lower-case line
	About      string   // paragraphs, parted by blank lines
	// Examples are shell lines, each with an optional "# comment" line before it. A test parses them.
	Examples    []string
	Flags       []Flag
	Run         func(context.Context, S) error
	Subcommands []*Command[S]

	path    string // the words that call it, starting with the program's name
	heading string // under which its parent's help lists it
	global  []Flag
}

// Root makes c the top of a tree, in which every command takes the global flags too. Flags keep the values that they
// are given, so a tree parses one line.
func Root[S any](c *Command[S], global []Flag) *Command[S] {
	c.path = c.Name
	for _, parent := range c.All() {
		parent.global = global
		for _, sub := range parent.Subcommands {
			sub.path = parent.path + " " + sub.Name
		}
	}
	return c
}

// Under returns the commands, which the help then lists under that heading.
func Under[S any](heading string, commands ...*Command[S]) []*Command[S] {
	for _, c := range commands {
		c.heading = heading
	}
	return commands
}

// All returns the command and all below it, each before its subcommands.
func (c *Command[S]) All() []*Command[S] {
	all := []*Command[S]{c}
	for _, sub := range c.Subcommands {
		all = append(all, sub.All()...)
	}
	return all
}

// AllFlags returns the command's own flags and the global ones.
func (c *Command[S]) AllFlags() []Flag { return slices.Concat(c.Flags, c.global) }

func (c *Command[S]) isRoot() bool { return c.path == c.Name }

func (c *Command[S]) subcommandNames() (names []string) {
	for _, sub := range c.Subcommands {
		names = append(names, sub.Name)
	}
	return names
}

func (c *Command[S]) usage() string {
	if c.Run == nil {
		return c.path + " COMMAND TABLE [ARG...] [FLAG...]"
	}
	return strings.Join(strings.Fields(c.path+" "+c.Args+" [FLAG...]"), " ")
}
