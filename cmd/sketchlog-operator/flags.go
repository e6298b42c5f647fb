package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// oneOf is a flag that takes one of a few words.
type oneOf struct {
	chosen *string
	words  []string
}

// addOneOf adds such a flag, with its shell completion. The first word is the default.
func addOneOf(command *cobra.Command, chosen *string, name, shorthand string, words ...string) {
	*chosen = words[0]
	flag := oneOf{chosen, words}
	command.Flags().VarP(flag, name, shorthand, flag.list())
	completeFlag(command, name, words...)
}

func (o oneOf) String() string { return *o.chosen }
func (o oneOf) Type() string   { return "string" }

func (o oneOf) Set(word string) error {
	if !slices.Contains(o.words, word) {
		return errors.New("want " + o.list())
	}
	*o.chosen = word
	return nil
}

func (o oneOf) list() string {
	last := len(o.words) - 1
	return strings.Join(o.words[:last], ", ") + " or " + o.words[last]
}

// completeFlag gives shell completion a flag's values.
func completeFlag(command *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}
