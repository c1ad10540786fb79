package main

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

func TestAllHelpFitsEightyColumns(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		a := newTestApp(t)
		equal(t, a.run(t.Context(), append([]string{"help"}, strings.Fields(cmd.CommandPath())[1:]...)), 0)
		if !strings.Contains(a.out.String(), "\nExamples:\n"+cmd.Example) {
			t.Errorf("the help of `%s` shows no example:\n%s", cmd.CommandPath(), &a.out)
		}
		for line := range strings.SplitSeq(a.out.String(), "\n") {
			if utf8.RuneCountInString(line) > 80 {
				t.Errorf("the help of `%s` has a long line:\n%s", cmd.CommandPath(), line)
			}
		}
		for _, below := range cmd.Commands() {
			visit(below)
		}
	}
	visit(newRootCommand(newTestApp(t).app))
}

func TestWrapKeepsIndentsAndCommands(t *testing.T) {
	equal(t, wrap("Not met:\n  dns: no answer in time", 16), "Not met:\n  dns: no answer\n  in time")
	equal(t, wrap("Now run `localkube start -p a`, then wait", 16), "Now run\n`localkube start -p a`,\nthen wait")
	equal(t, wrap("größe größe größe", 11), "größe größe\ngröße")
}

func TestWrapLosesNothingAndFits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "word", "é", " ", "  ", "\n", "`", "`x y`"}
	for range 2000 {
		var text string
		for range random.IntN(40) {
			text += pieces[random.IntN(len(pieces))]
		}
		columns := random.IntN(30) - 2
		wrapped := wrap(text, columns)
		equal(t, strings.Fields(wrapped), strings.Fields(text))
		for line := range strings.SplitSeq(wrapped, "\n") {
			if utf8.RuneCountInString(line) > columns && len(unbreakable.FindAllString(line, -1)) > 1 {
				t.Fatalf("wrap(%q, %d) left the line %q", text, columns, line)
			}
		}
	}
}

func TestATablesLastColumnWrapsUnderItsHeading(t *testing.T) {
	const aligned = "IN USE  GIVES\né       usage figures for kubectl top\n"
	equal(t, wrapLastColumn(aligned, 30), "IN USE  GIVES\né       usage figures for\n        kubectl top\n")
	equal(t, wrapLastColumn(aligned, 12), aligned)
}

func TestManPages(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "man1")
	equal(t, newTestApp(t).run(t.Context(), []string{"man", folder}), 0)
	for name, want := range map[string]string{
		"localkube.1":               `\fB\&localkube\-start\fR(1)`,
		"localkube-snapshot-save.1": ".TP\n" + `\fB\&\-\-force\fR`,
		"localkube-ssh.1":           `\&localkube ssh \(aqjournalctl \-u kubelet | tail\(aq`,
	} {
		page, err := os.ReadFile(filepath.Join(folder, name))
		check(t, err)
		if !strings.Contains(string(page), want) {
			t.Errorf("%s lacks %q:\n%s", name, want, page)
		}
	}
	if _, err := os.Stat(filepath.Join(folder, "localkube-companion.1")); err == nil {
		t.Error("a hidden command has a page")
	}
}
