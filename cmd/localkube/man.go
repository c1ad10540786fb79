package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/pkg/failure"
)

func newManCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "man FOLDER",
		Short:   "Write a man page for each command",
		Example: "  localkube man ~/.local/share/man/man1",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			folder := a.expandTilde(args[0])
			err := os.MkdirAll(folder, 0o755)
			if err == nil {
				err = writeManPages(cmd.Root(), folder)
			}
			if err != nil {
				return failure.Usage.Errorf("%w", err).WithAdvice("Name a folder that you may write to.")
			}
			return nil
		},
	}
}

func writeManPages(cmd *cobra.Command, folder string) error {
	for _, below := range cmd.Commands() {
		if below.IsAvailableCommand() {
			if err := writeManPages(below, folder); err != nil {
				return err
			}
		}
	}
	return os.WriteFile(filepath.Join(folder, manName(cmd)+".1"), []byte(manPage(cmd)), 0o644)
}

func manName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

// manPage has no date, so that a release can be built again byte for byte.
func manPage(cmd *cobra.Command) string {
	var page strings.Builder
	fmt.Fprintf(&page, ".TH %s 1 \"\" \"localkube %s\"\n.nh\n.ad l\n", strings.ToUpper(manName(cmd)), currentBuild().Version)
	fmt.Fprintf(&page, ".SH NAME\n%s \\- %s\n", manName(cmd), roff(cmd.Short))
	fmt.Fprintf(&page, ".SH SYNOPSIS\n.nf\n%s\n.fi\n.SH DESCRIPTION\n", roff(strings.Join(synopsis(cmd), "\n")))
	for _, paragraph := range paragraphs(cmd) {
		fmt.Fprintf(&page, ".PP\n%s\n", roff(paragraph))
	}
	for _, s := range sections(cmd) {
		fmt.Fprintf(&page, ".SH %s\n", strings.ToUpper(strings.TrimSuffix(s.title, ":")))
		for _, e := range s.entries {
			fmt.Fprintf(&page, ".TP\n\\fB%s\\fR\n%s\n", roff(strings.TrimSpace(e.term)), roff(e.meaning))
		}
	}
	fmt.Fprintf(&page, ".SH EXAMPLES\n.nf\n%s\n.fi\n.SH SEE ALSO\n", roff(strings.ReplaceAll(strings.TrimSpace(cmd.Example), "\n  ", "\n")))
	var related []string
	for _, other := range append([]*cobra.Command{cmd.Parent()}, cmd.Commands()...) {
		if other != nil && other.IsAvailableCommand() {
			related = append(related, `\fB`+roff(manName(other))+`\fR(1)`)
		}
	}
	return page.String() + strings.Join(related, ",\n") + "\n"
}

// roff keeps text literal: no line is taken for a request, and a copied example still runs.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, "\n", "\n\\&").Replace(text)
}
