package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/runner"
)

func newSSHCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ssh [-- COMMAND...]",
		Short: "Open a root shell in a node, or run a command there",
		Long: `Open a root shell in a node, or run a command there. As with ssh, the words are
joined and the node's shell reads them. A command that fails gives exit code 1.`,
		Example: "  localkube ssh\n  localkube ssh -- crictl ps\n  localkube ssh 'journalctl -u kubelet | tail'",
	}
	node := a.addNodeFlag(cmd, "n", "the node to enter (default: the control plane)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.cluster(a.asideReporter())
		if err != nil {
			return err
		}
		shell := []string{"bash", "--login"}
		if len(args) > 0 {
			shell = []string{"bash", "-c", strings.Join(args, " ")}
		}
		err = c.Exec(cmd.Context(), *node, runner.Command{
			Args: shell, Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr, TTY: isTerminal(a.stdin) && isTerminal(a.stdout),
		})
		var ours *failure.Error
		if code, exited := runner.ExitCode(err); exited && !errors.As(err, &ours) {
			fmt.Fprintf(a.stderr, "ssh: the command exited with code %d\n", code)
			return exitStatus(1)
		}
		return err
	}
	return cmd
}
