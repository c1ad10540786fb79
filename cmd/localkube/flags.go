package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/pkg/failure"
)

// choice is a flag that takes one of a few words. The first is its default.
type choice struct {
	words  []string
	chosen string
	notify func(word string)
}

func addChoiceFlag(cmd *cobra.Command, name, shorthand, usage string, words ...string) *choice {
	c := &choice{words: words, chosen: words[0], notify: func(string) {}}
	cmd.Flags().VarP(c, name, shorthand, usage+": "+oneOf(words))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
	return c
}

func (c *choice) String() string { return c.chosen }

func (c *choice) Type() string { return "string" }

func (c *choice) Set(text string) error {
	word := strings.ToLower(strings.TrimSpace(text))
	if !slices.Contains(c.words, word) {
		return fmt.Errorf("it must be %s", oneOf(c.words))
	}
	c.chosen = word
	c.notify(word)
	return nil
}

// addEventsFlag lets a command report as JSON events, whose steps count up to lastStep.
func (a *app) addEventsFlag(cmd *cobra.Command, lastStep int) {
	addChoiceFlag(cmd, "output", "o", "form of the progress", "text", "json").notify = func(word string) {
		a.json, a.lastStep = word == "json", lastStep
	}
}

func (a *app) addNodeFlag(cmd *cobra.Command, shorthand, usage string) *string {
	node := cmd.Flags().StringP("node", shorthand, "", usage)
	_ = cmd.RegisterFlagCompletionFunc("node", a.completeNodes)
	return node
}

// parseDuration reads Go's form of a duration, or a bare number of seconds.
func parseDuration(text string) (time.Duration, error) {
	plain := strings.ToLower(strings.TrimSpace(text))
	if _, err := strconv.ParseFloat(plain, 64); err == nil {
		plain += "s"
	}
	duration, err := time.ParseDuration(plain)
	if err != nil || duration < 0 {
		return 0, failure.Usage.Errorf("%q is not a duration", text).WithAdvice("Write one such as 90 (seconds), 90s, 6m or 1h30m.")
	}
	return duration, nil
}

func parsePositiveDuration(text string) (time.Duration, error) {
	duration, err := parseDuration(text)
	if err == nil && duration == 0 {
		return 0, failure.Usage.Errorf("%q leaves no time at all", text).WithAdvice("Give a duration above zero, such as 90s or 6m.")
	}
	return duration, err
}

// splitList turns repeated and comma-separated values into one list, without blanks or repeats.
func splitList(values []string) []string {
	var items []string
	seen := map[string]bool{}
	for item := range strings.SplitSeq(strings.Join(values, ","), ",") {
		if item = strings.TrimSpace(item); item != "" && !seen[item] {
			items, seen[item] = append(items, item), true
		}
	}
	return items
}

func parseEach[T any](values []string, parse func(string) (T, error)) ([]T, error) {
	var parsed []T
	for _, value := range values {
		item, err := parse(value)
		if err != nil {
			return nil, err
		}
		parsed = append(parsed, item)
	}
	return parsed, nil
}
