// Package minikube gives a verdict on each of minikube's commands and flags: it works, has no effect, or is refused.
package minikube

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/localkube/localkube/cmd/localkube/internal/cli"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
)

// Verdict is what becomes of one of minikube's commands or flags.
type Verdict string

const (
	Works    Verdict = "works"
	NoEffect Verdict = "no effect"
	Refused  Verdict = "refused"
)

// Ruling is a verdict with its grounds. why is a clause, and instead is a sentence.
type Ruling struct {
	Verdict      Verdict
	Why, Instead string
}

// CommandRuling covers a command and its flags. The empty path is for the flags that every command takes.
type CommandRuling struct {
	Path string
	Ruling
	// sameAs is the command that does the work of one that localkube does not have under this name.
	sameAs string
	Flags  []FlagRuling
}

// FlagRuling covers flags that are written as "-n/--node= --all", where = means that it takes a value.
type FlagRuling struct {
	Written string
	Ruling
	// Harmless is a value of a refused flag that asks for what localkube does anyway.
	Harmless string
}

type FlagForm struct {
	Name, Shorthand string
	TakesValue      bool
}

func (r FlagRuling) Forms() []FlagForm {
	var forms []FlagForm
	for word := range strings.FieldsSeq(r.Written) {
		short, long, _ := strings.Cut(word, "--")
		name, takesValue := strings.CutSuffix(long, "=")
		forms = append(forms, FlagForm{name, strings.Trim(short, "-/"), takesValue})
	}
	return forms
}

// Judge returns the refusal of a value, or else what to tell the user, if anything.
func (r FlagRuling) Judge(form FlagForm, value, where string) (notice string, err error) {
	if !form.TakesValue {
		on, err := profile.ParseBool(value)
		if err != nil {
			return "", fmt.Errorf("%s: %w", where, err)
		}
		if !on && r.Verdict == Refused {
			return "", nil
		}
	}
	switch {
	case value == "" || strings.EqualFold(value, r.Harmless):
		return "", nil
	case r.Verdict == Refused:
		return "", r.refusal(where)
	}
	return where + " has no effect: " + r.Why, nil
}

func (r Ruling) refusal(what string) error {
	return failure.Usage.Errorf("%s is not supported: %s", what, r.Why).WithAdvice("%s", r.Instead)
}

// RuledFlag is a flag that exists only to get its verdict.
type RuledFlag struct {
	FlagRuling
	form  FlagForm
	value string
	// fromEnvironment is set for the flags that minikube also reads from variables.
	fromEnvironment bool
}

func (f *RuledFlag) String() string { return f.value }

func (f *RuledFlag) Set(value string) error {
	f.value = strings.TrimSpace(value)
	return nil
}

func (f *RuledFlag) Type() string {
	if f.form.TakesValue {
		return "string"
	}
	return "bool"
}

// AddRest gives the command tree, hidden, whatever the table has and the tree lacks.
func AddRest(root *cobra.Command) {
	for _, ruled := range Verdicts() {
		cmd := cli.FindCommand(root, ruled.Path)
		if cmd == nil {
			addRuledCommand(root, ruled)
			continue
		}
		flags := cmd.Flags()
		if cmd == root {
			flags = root.PersistentFlags()
		}
		for _, r := range ruled.Flags {
			for _, form := range r.Forms() {
				if r.Verdict == Works || flags.Lookup(form.Name) != nil {
					continue
				}
				value := &RuledFlag{FlagRuling: r, form: form, fromEnvironment: cmd == root || ruled.Path == "start"}
				flag := flags.VarPF(value, form.Name, form.Shorthand, r.Why)
				if flag.Hidden = true; !form.TakesValue {
					flag.NoOptDefVal = "true"
				}
			}
		}
	}
}

func addRuledCommand(root *cobra.Command, ruled CommandRuling) {
	words := strings.Fields(ruled.Path)
	parent, twin := cli.FindCommand(root, strings.Join(words[:len(words)-1], " ")), cli.FindCommand(root, ruled.sameAs)
	cmd := &cobra.Command{Use: words[len(words)-1], Example: "  localkube " + ruled.Path, Hidden: true}
	switch {
	case parent == nil || twin == nil:
		return
	case ruled.sameAs != "":
		cmd.Short, cmd.Args, cmd.RunE = "Another name for "+ruled.sameAs, twin.Args, twin.RunE
	case ruled.Verdict == Refused:
		cmd.Short, cmd.DisableFlagParsing = "Not supported: "+ruled.Why, true
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return ruled.refusal("`" + cmd.CommandPath() + "`") }
	default:
		return
	}
	parent.AddCommand(cmd)
}

// JudgeFlags refuses, before a command does anything, the flags that it cannot honour, and names those that mean nothing.
func JudgeFlags(a *cli.App, cmd *cobra.Command) (refusal error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		ruled, isRuled := flag.Value.(*RuledFlag)
		if !isRuled || refusal != nil {
			return
		}
		value, where := ruled.value, "--"+flag.Name
		if !flag.Changed && ruled.fromEnvironment {
			value, where = a.Variable(flag.Name)
		}
		if value == "" {
			return
		}
		var notice string
		switch notice, refusal = ruled.Judge(ruled.form, value, where); {
		case notice == "":
		case cmd.Root().PersistentFlags().Lookup(flag.Name) == flag:
			klog.V(1).Info(notice) // tools add these to every call, and some take any output for a failure
		case cmd.Name() == "start":
			a.Reporter().Info("%s", notice)
		default:
			fmt.Fprintln(a.Stderr, notice)
		}
	})
	return refusal
}
