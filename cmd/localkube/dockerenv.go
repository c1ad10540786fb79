package main

import (
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

const (
	// activeVariable only records that docker-env has run. Nothing reads it.
	activeVariable = "LOCALKUBE_ACTIVE_DOCKER_ENV"
	// evaluated marks a command whose output a shell runs.
	evaluated = "evaluated"
	noShell   = "none"
)

// dialect holds a shell's formats for setting and unsetting a variable, and a statement that fails.
type dialect struct{ set, unset, fail string }

// dialects writes no comments, because `eval $(...)` joins all lines into one.
func dialects() map[string]dialect {
	posix := dialect{`export %s="%s"`, "unset %s", "false"}
	csh := dialect{`setenv %s "%s";`, "unsetenv %s;", "false;"}
	powershell := dialect{`$Env:%s = "%s"`, `Remove-Item -ErrorAction Ignore Env:\%s`, `throw "auto-load could not be turned on"`}
	return map[string]dialect{
		"sh": posix, "bash": posix, "zsh": posix, "csh": csh, "tcsh": csh, "powershell": powershell, "pwsh": powershell,
		"fish":  {`set -gx %s "%s";`, "set -e %s; true;", "false;"},
		"cmd":   {"SET %s=%s", "SET %s=", "cmd /c exit 1"},
		"emacs": {`(setenv "%s" "%s")`, `(setenv "%s" nil)`, `(error "auto-load could not be turned on")`},
		noShell: {set: "%s=%s", unset: "%s"},
	}
}

func (a *app) dialectOf(shell string) dialect {
	all := dialects()
	for _, name := range []string{shell, filepath.Base(a.getenv("SHELL"))} {
		if found, known := all[name]; known {
			return found
		}
	}
	if runtime.GOOS == "windows" {
		return all["powershell"]
	}
	return all["sh"]
}

// newDockerEnvCommand serves docker-env and podman-env alike.
func newDockerEnvCommand(a *app, engine string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   engine + "-env",
		Short: "Have pods run the images that you build with " + engine,
		Long: `Turn auto-load on, for scripts that were written for minikube. Builds stay in your
own ` + engine + `, and an image is loaded when a pod names it. The shell code that this
prints is harmless, or fails if auto-load could not be turned on.`,
		Example:     fmt.Sprintf("  eval $(localkube %[1]s-env)\n  localkube %[1]s-env --shell=fish | source", engine),
		Annotations: map[string]string{evaluated: "true"},
		Args:        noArgs,
	}
	shell := addChoiceFlag(cmd, "shell", "", "the language to print", append([]string{"auto"}, slices.Sorted(maps.Keys(dialects()))...)...)
	unset := cmd.Flags().BoolP("unset", "u", false, "print code that undoes the other; auto-load stays on for the images that were built")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		language := a.dialectOf(shell.chosen)
		if *unset {
			_, err := fmt.Fprintf(a.stdout, language.unset+"\n", activeVariable)
			return err
		}
		name, err := a.profileName()
		if err != nil {
			return err
		}
		c, err := a.clusterNamed(name, a.asideReporter())
		if err != nil {
			return err
		}
		companion, err := a.companionCommand(name)
		if err != nil {
			return err
		}
		if err := c.EnableAutoLoad(cmd.Context(), companion); err != nil {
			return err
		}
		if shell.chosen == noShell {
			a.printOwnDaemon()
		}
		_, err = fmt.Fprintf(a.stdout, language.set+"\n", activeVariable, name)
		return err
	}
	return cmd
}

// printOwnDaemon is for Skaffold, which looks for the daemon in this output and not in its environment.
func (a *app) printOwnDaemon() {
	for name := range strings.FieldsSeq("DOCKER_HOST DOCKER_TLS_VERIFY DOCKER_CERT_PATH") {
		if value := a.getenv(name); value != "" {
			fmt.Fprintf(a.stdout, "%s=%s\n", name, value)
		}
	}
}

// failEvaluation makes a failure count where `eval` would hide the exit code.
func (a *app) failEvaluation(cmd *cobra.Command) {
	if cmd.Annotations[evaluated] == "" {
		return
	}
	if statement := a.dialectOf(cmd.Flag("shell").Value.String()).fail; statement != "" {
		fmt.Fprintln(a.stdout, statement)
	}
}
