package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
)

// verdict is what becomes of one of minikube's commands or flags.
type verdict string

const (
	works    verdict = "works"
	noEffect verdict = "no effect"
	refused  verdict = "refused"
)

// ruling is a verdict with its grounds. why is a clause, and instead is a sentence.
type ruling struct {
	verdict      verdict
	why, instead string
}

// commandRuling covers a command and its flags. The empty path is for the flags that every command takes.
type commandRuling struct {
	path string
	ruling
	// sameAs is the command that does the work of one that localkube does not have under this name.
	sameAs string
	flags  []flagRuling
}

// flagRuling covers flags that are written as "-n/--node= --all", where = means that it takes a value.
type flagRuling struct {
	written string
	ruling
	// harmless is a value of a refused flag that asks for what localkube does anyway.
	harmless string
}

type flagForm struct {
	name, shorthand string
	takesValue      bool
}

func (r flagRuling) forms() []flagForm {
	var forms []flagForm
	for word := range strings.FieldsSeq(r.written) {
		short, long, _ := strings.Cut(word, "--")
		name, takesValue := strings.CutSuffix(long, "=")
		forms = append(forms, flagForm{name, strings.Trim(short, "-/"), takesValue})
	}
	return forms
}

// judge returns the refusal of a value, or else what to tell the user, if anything.
func (r flagRuling) judge(form flagForm, value, where string) (notice string, err error) {
	if !form.takesValue {
		on, err := profile.ParseBool(value)
		if err != nil {
			return "", fmt.Errorf("%s: %w", where, err)
		}
		if !on && r.verdict == refused {
			return "", nil
		}
	}
	switch {
	case value == "" || strings.EqualFold(value, r.harmless):
		return "", nil
	case r.verdict == refused:
		return "", r.refusal(where)
	}
	return where + " has no effect: " + r.why, nil
}

func (r ruling) refusal(what string) error {
	return failure.Usage.Errorf("%s is not supported: %s", what, r.why).WithAdvice("%s", r.instead)
}

// ruledFlag is a flag that exists only to get its verdict.
type ruledFlag struct {
	flagRuling
	form  flagForm
	value string
	// fromEnvironment is set for the flags that minikube also reads from variables.
	fromEnvironment bool
}

func (f *ruledFlag) String() string { return f.value }

func (f *ruledFlag) Set(value string) error {
	f.value = strings.TrimSpace(value)
	return nil
}

func (f *ruledFlag) Type() string {
	if f.form.takesValue {
		return "string"
	}
	return "bool"
}

// addMinikubeRest gives the command tree, hidden, whatever the table has and the tree lacks.
func addMinikubeRest(root *cobra.Command) {
	for _, ruled := range minikubeVerdicts() {
		cmd := findCommand(root, ruled.path)
		if cmd == nil {
			addRuledCommand(root, ruled)
			continue
		}
		flags := cmd.Flags()
		if cmd == root {
			flags = root.PersistentFlags()
		}
		for _, r := range ruled.flags {
			for _, form := range r.forms() {
				if r.verdict == works || flags.Lookup(form.name) != nil {
					continue
				}
				value := &ruledFlag{flagRuling: r, form: form, fromEnvironment: cmd == root || ruled.path == "start"}
				flag := flags.VarPF(value, form.name, form.shorthand, r.why)
				if flag.Hidden = true; !form.takesValue {
					flag.NoOptDefVal = "true"
				}
			}
		}
	}
}

func findCommand(root *cobra.Command, path string) *cobra.Command {
	if cmd, rest, err := root.Find(strings.Fields(path)); err == nil && len(rest) == 0 {
		return cmd
	}
	return nil
}

func addRuledCommand(root *cobra.Command, ruled commandRuling) {
	words := strings.Fields(ruled.path)
	parent, twin := findCommand(root, strings.Join(words[:len(words)-1], " ")), findCommand(root, ruled.sameAs)
	cmd := &cobra.Command{Use: words[len(words)-1], Example: "  localkube " + ruled.path, Hidden: true}
	switch {
	case parent == nil || twin == nil:
		return
	case ruled.sameAs != "":
		cmd.Short, cmd.Args, cmd.RunE = "Another name for "+ruled.sameAs, twin.Args, twin.RunE
	case ruled.verdict == refused:
		cmd.Short, cmd.DisableFlagParsing = "Not supported: "+ruled.why, true
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return ruled.refusal("`" + cmd.CommandPath() + "`") }
	default:
		return
	}
	parent.AddCommand(cmd)
}

// judgeFlags refuses, before a command does anything, the flags that it cannot honour, and names those that mean nothing.
func (a *app) judgeFlags(cmd *cobra.Command) (refusal error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		ruled, isRuled := flag.Value.(*ruledFlag)
		if !isRuled || refusal != nil {
			return
		}
		value, where := ruled.value, "--"+flag.Name
		if !flag.Changed && ruled.fromEnvironment {
			value, where = a.variable(flag.Name)
		}
		if value == "" {
			return
		}
		var notice string
		switch notice, refusal = ruled.judge(ruled.form, value, where); {
		case notice == "":
		case cmd.Root().PersistentFlags().Lookup(flag.Name) == flag:
			klog.V(1).Info(notice) // tools add these to every call, and some take any output for a failure
		case cmd.Name() == "start":
			a.reporter().Info("%s", notice)
		default:
			fmt.Fprintln(a.stderr, notice)
		}
	})
	return refusal
}

// configKeys returns all that `config set` takes: the settings, and minikube's keys with their verdicts.
func configKeys() settingTable {
	table, rulings := allSettings().storable(), minikubeConfigKeys()
	for _, ruled := range minikubeVerdicts() {
		if ruled.path == "" || ruled.path == "start" {
			rulings = append(rulings, ruled.flags...)
		}
	}
	for _, r := range slices.DeleteFunc(rulings, func(r flagRuling) bool { return r.verdict == works }) {
		for _, form := range r.forms() {
			table = append(table, setting{
				name: form.name, reach: ofCommand, usage: "nothing: " + r.why,
				apply:  func(_ *cluster.StartOptions, v []string) error { _, err := r.judge(form, v[0], form.name); return err },
				notice: func(value string) string { notice, _ := r.judge(form, value, form.name); return notice },
			})
		}
	}
	return table
}
