package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write the verdicts into site/content/minikube.md")

// runMinikube runs the program under that name, in an empty home and with no other program on its PATH.
func runMinikube(t *testing.T, args ...string) (output string, code int) {
	t.Helper()
	bin, home := filepath.SplitList(os.Getenv("PATH"))[0], t.TempDir()
	cmd := exec.CommandContext(t.Context(), filepath.Join(bin, minikube), args...)
	cmd.Dir, cmd.Env = home, []string{"PATH=" + bin, "HOME=" + home, "LOCALKUBE_NATIVE_ROOT=" + filepath.Join(home, "native")}
	printed, _ := cmd.CombinedOutput() // the exit code tells
	return string(printed), cmd.ProcessState.ExitCode()
}

func expectMinikube(t *testing.T, code int, text string, args ...string) {
	t.Helper()
	if output, got := runMinikube(t, args...); got != code || !strings.Contains(output, text) {
		t.Errorf("minikube %s: want exit %d and %q, got exit %d and:\n%s", strings.Join(args, " "), code, text, got, output)
	}
}

// spellings returns a flag as it is typed, long and short.
func (f flagForm) spellings(value string) []string {
	if !f.takesValue {
		value = ""
	} else {
		value = "=" + value
	}
	if f.shorthand == "" {
		return []string{"--" + f.name + value}
	}
	return []string{"--" + f.name + value, "-" + f.shorthand + value}
}

func TestTheProgramGivesEveryVerdict(t *testing.T) {
	completeCalls := map[string]string{
		"": "version -v=1", "start": "start --dry-run", "addons enable": "addons enable ingress", "mount": "mount .:/src",
		"image save": "image save app app.tar",
	}
	for _, ruled := range minikubeVerdicts() {
		t.Run(cmp.Or(ruled.path, "global"), func(t *testing.T) {
			path := strings.Fields(ruled.path)
			if ruled.verdict == refused {
				expectMinikube(t, 14, ruled.why, append(path, "any", "--arguments")...)
				expectMinikube(t, 14, strings.ReplaceAll(ruled.instead, "`localkube ", "`minikube "), path...)
				return
			}
			if ruled.verdict == noEffect {
				expectMinikube(t, 0, "", path...)
			}
			expectMinikube(t, 0, "Usage:", slices.Concat(path, workingFlags(t, ruled), []string{"--help"})...)

			call := strings.Fields(cmp.Or(completeCalls[ruled.path], ruled.path))
			for _, r := range ruled.flags {
				if r.verdict != works {
					expectFlagVerdict(t, call, r)
				}
			}
		})
	}
}

// workingFlags checks that the command itself, and not the table, defines each flag that is said to work.
func workingFlags(t *testing.T, ruled commandRuling) (typed []string) {
	t.Helper()
	cmd := findCommand(newRootCommand(newTestApp(t).app), ruled.path)
	if cmd == nil {
		t.Fatal("there is no such command")
	}
	for _, r := range ruled.flags {
		for _, form := range r.forms() {
			defined := cmd.Flag(form.name)
			if defined == nil {
				t.Errorf("there is no --%s", form.name)
				continue
			}
			if _, byTable := defined.Value.(*ruledFlag); byTable && r.verdict == works || form.takesValue != (defined.NoOptDefVal == "") {
				t.Errorf("--%s is not what the table says", form.name)
			}
			if r.verdict == works {
				typed = append(typed, form.spellings(defined.DefValue)...)
			}
		}
	}
	return typed
}

func expectFlagVerdict(t *testing.T, call []string, r flagRuling) {
	t.Helper()
	call = slices.Clip(call)
	_, usual := runMinikube(t, call...)
	for _, form := range r.forms() {
		for _, typed := range form.spellings("something") {
			if r.verdict == noEffect {
				expectMinikube(t, usual, "--"+form.name+" has no effect: "+r.why, append(call, typed)...)
				continue
			}
			expectMinikube(t, 14, r.why, append(call, typed)...)
		}
		if r.harmless != "" {
			expectMinikube(t, usual, "", append(call, form.spellings(r.harmless)[0])...)
		}
	}
}

func TestEveryVerdictHasItsGrounds(t *testing.T) {
	for _, ruled := range minikubeVerdicts() {
		rulings := []ruling{ruled.ruling}
		for _, r := range ruled.flags {
			rulings = append(rulings, r.ruling)
		}
		for _, r := range rulings {
			if r.verdict != works && r.why == "" || r.verdict == refused && r.instead == "" {
				t.Errorf("%q: %+v lacks a reason or an alternative", ruled.path, r)
			}
		}
	}
}

func verdictTables() string {
	var page strings.Builder
	row := func(subject string, r ruling) {
		note := r.why
		if r.instead != "" {
			note += ". " + r.instead
		}
		fmt.Fprintf(&page, "| %s | %s | %s |\n", subject, r.verdict, note)
	}
	flagRow := func(prefix string, r flagRuling) {
		var names []string
		for word := range strings.FieldsSeq(r.written) {
			names = append(names, "`"+strings.TrimSuffix(word, "=")+"`")
		}
		subject := prefix + strings.Join(names, " ")
		if r.harmless != "" {
			subject += ", unless `" + r.harmless + "`"
		}
		row(subject, r.ruling)
	}
	heading := func(title string) {
		fmt.Fprintf(&page, "\n### %s\n\n| What | Verdict | Note |\n|---|---|---|\n", title)
	}

	all := minikubeVerdicts()
	for index, title := range []string{"Flags of every command", "Flags of `start`"} {
		heading(title)
		for _, r := range all[index].flags {
			flagRow("", r)
		}
	}
	heading("Other commands")
	for _, ruled := range all[2:] {
		row("**`"+ruled.path+"`**", ruled.ruling)
		for _, r := range ruled.flags {
			flagRow("… ", r)
		}
	}
	heading("Other keys of `config set`")
	for _, r := range minikubeConfigKeys() {
		r.written = strings.ReplaceAll(r.written, "--", "")
		flagRow("", r)
	}
	return page.String()
}

func TestTheManualHasTheVerdicts(t *testing.T) {
	expectGenerated(t, "minikube.md", verdictTables())
}

func TestDockerEnvFailsInsideEval(t *testing.T) {
	bin := filepath.SplitList(os.Getenv("PATH"))[0]
	for arguments, fails := range map[string]bool{"": true, "--no-such-flag": true, "--shell=elvish": true, "--ssh-host": true, "-u": false} {
		shell := exec.CommandContext(t.Context(), "sh", "-c", "eval $(minikube docker-env "+arguments+")")
		shell.Env = []string{"PATH=" + bin, "HOME=" + t.TempDir()}
		if output, err := shell.CombinedOutput(); (err != nil) != fails || fails && !strings.Contains(string(output), "Exiting due to") {
			t.Errorf("docker-env %s: %v, after:\n%s", arguments, err, output)
		}
	}
}
