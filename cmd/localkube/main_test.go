package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"localkube": main, minikube: main}) }

// The scripts' PATH holds only localkube, so no driver can find a program to run.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "script"),
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.SplitList(env.Getenv("PATH"))[0])
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("LOCALKUBE_NATIVE_ROOT", filepath.Join(env.WorkDir, "native"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits is the script command `exits CODE ARGS...`, which runs localkube, or the name in $PROGRAM.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(cmp.Or(ts.Getenv("PROGRAM"), "localkube"), args[1:]...)
	if exit, ok := err.(interface{ ExitCode() int }); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// testApp runs in this process, with its own home folder and environment.
type testApp struct {
	*app
	env         map[string]string
	out, errors strings.Builder
}

func newTestApp(t *testing.T) *testApp {
	a := &testApp{env: map[string]string{"HOME": t.TempDir()}}
	a.app = &app{stdin: strings.NewReader(""), stdout: &a.out, stderr: &a.errors, getenv: func(name string) string { return a.env[name] }}
	return a
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) || cmd.Short == "" {
			t.Errorf("`%s` lacks a summary or an example of itself", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			unquoted, _, _ := strings.Cut(line, " '")
			unquoted, _, _ = strings.Cut(unquoted, " | ")
			if words := strings.Fields(unquoted); words[0] == "localkube" {
				found, rest, err := newRootCommand(newTestApp(t).app).Find(words[1:])
				check(t, err)
				check(t, found.ParseFlags(rest))
			}
		}
		for _, below := range cmd.Commands() {
			visit(below)
		}
	}
	visit(newRootCommand(newTestApp(t).app))
}

func TestFirstSignalCancelsAndSecondEndsAtOnce(t *testing.T) {
	signals := make(chan os.Signal, 2)
	signals <- os.Interrupt
	equal(t, untilSecondSignal(signals, func(ctx context.Context) int { <-ctx.Done(); return 42 }), 42)
	signals <- os.Interrupt
	signals <- os.Interrupt
	equal(t, untilSecondSignal(signals, func(context.Context) int { <-t.Context().Done(); return 42 }), 2)
}

func TestInterruptedCommandExitsWith2(t *testing.T) {
	a := newTestApp(t)
	home, err := a.home()
	check(t, err)
	unlock, err := home.Lock(t.Context(), "localkube", "start", nil)
	check(t, err)
	defer unlock()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	equal(t, a.run(ctx, []string{"delete"}), 2)
	equal(t, a.errors.String(), "Exiting due to MK_INTERRUPTED: `localkube delete` was interrupted\n")
}
