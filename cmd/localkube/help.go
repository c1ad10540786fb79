package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/localkube/localkube/pkg/failure"
)

const (
	widestHelp = 100
	// widestTerm keeps one long flag from squeezing what is said of all the others.
	widestTerm = 28
)

// entry is a command or a flag with what it does.
type entry struct{ term, meaning string }

// section is a titled list of entries, in --help and in a man page.
type section struct {
	title   string
	entries []entry
}

func helpText(cmd *cobra.Command, columns int) string {
	var help strings.Builder
	fmt.Fprintf(&help, "%s\n\nUsage:\n", wrap(strings.Join(paragraphs(cmd), "\n\n"), columns))
	for _, line := range synopsis(cmd) {
		fmt.Fprintf(&help, "  %s\n", line)
	}
	if len(cmd.Aliases) > 0 {
		fmt.Fprintf(&help, "\nAliases:\n  %s\n", cmd.NameAndAliases())
	}
	fmt.Fprintf(&help, "\nExamples:\n%s\n", cmd.Example)
	for _, s := range sections(cmd) {
		fmt.Fprintf(&help, "\n%s\n%s", s.title, twoColumns(s.entries, columns))
	}
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(&help, "\nSee `%s COMMAND --help` for each command.\n", cmd.CommandPath())
	}
	return help.String()
}

// paragraphs returns a command's description, without the line breaks of its source.
func paragraphs(cmd *cobra.Command) []string {
	return strings.Split(strings.NewReplacer("\n\n", "\n", "\n", " ").Replace(cmp.Or(cmd.Long, cmd.Short+".")), "\n")
}

func synopsis(cmd *cobra.Command) []string {
	var lines []string
	if !cmd.HasAvailableSubCommands() || operands(cmd) != "" {
		lines = append(lines, cmd.UseLine())
	}
	if cmd.HasAvailableSubCommands() {
		lines = append(lines, cmd.CommandPath()+" COMMAND")
	}
	return lines
}

func sections(cmd *cobra.Command) []section {
	var all []section
	for _, group := range cmd.Groups() {
		all = append(all, section{group.Title, commandEntries(cmd, group.ID)})
	}
	ungrouped := "Commands:"
	if len(all) > 0 {
		ungrouped = "Other commands:"
	}
	cmd.InitDefaultHelpFlag()
	all = append(all, section{ungrouped, commandEntries(cmd, "")},
		section{"Flags:", flagEntries(cmd.LocalFlags())}, section{"Global flags:", flagEntries(cmd.InheritedFlags())})
	return slices.DeleteFunc(all, func(s section) bool { return len(s.entries) == 0 })
}

func commandEntries(cmd *cobra.Command, group string) (entries []entry) {
	for _, below := range cmd.Commands() {
		if !below.Hidden && below.GroupID == group {
			entries = append(entries, entry{below.Name(), below.Short})
		}
	}
	return entries
}

func flagEntries(flags *pflag.FlagSet) (entries []entry) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		value, meaning := pflag.UnquoteUsage(flag)
		term := "    --" + flag.Name
		if flag.Shorthand != "" {
			term = "-" + flag.Shorthand + ", --" + flag.Name
		}
		switch {
		case value == "":
		case flag.NoOptDefVal != "":
			term += "[=" + value + "]"
		case value == "stringArray":
			term, meaning = term+" string", meaning+" (repeatable)"
		default:
			term += " " + value
		}
		if !slices.Contains([]string{"", "0", "false", "[]"}, flag.DefValue) {
			meaning += " (default " + strings.Trim(flag.DefValue, "[]") + ")"
		}
		entries = append(entries, entry{term, meaning})
	})
	return entries
}

func twoColumns(entries []entry, columns int) string {
	width := 0
	for _, e := range entries {
		width = min(max(width, len(e.term)), widestTerm, columns/2)
	}
	var text strings.Builder
	for _, e := range entries {
		margin := fmt.Sprintf("  %-*s  ", width, e.term)
		if len(e.term) > width {
			fmt.Fprintf(&text, "  %s\n", e.term)
			margin = fmt.Sprintf("  %*s  ", width, "")
		}
		fmt.Fprintln(&text, hanging(margin, wrap(e.meaning, columns-len(margin))))
	}
	return text.String()
}

func (a *app) helpWidth() int { return min(terminalWidth(a.stdout), widestHelp) }

func (a *app) printHelp(cmd *cobra.Command, _ []string) {
	fmt.Fprint(a.stdout, helpText(cmd, a.helpWidth()))
}

func newOptionsCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "options",
		Short:   "List the flags that every command takes",
		Example: "  localkube options",
		Hidden:  true,
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(a.stdout, twoColumns(flagEntries(cmd.Root().PersistentFlags()), a.helpWidth()))
			return err
		},
	}
}

func newHelpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "help [COMMAND]",
		Short:   "Explain a command",
		Example: "  localkube help start",
		RunE: func(cmd *cobra.Command, args []string) error {
			subject := findCommand(cmd.Root(), strings.Join(args, " "))
			if subject == nil {
				return failure.Usage.Errorf("there is no command %q", strings.Join(args, " ")).WithAdvice("See `localkube --help`.")
			}
			return subject.Help()
		},
	}
}
