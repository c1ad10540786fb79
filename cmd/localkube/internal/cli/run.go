package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/cmd/localkube/internal/terminal"
	"github.com/localkube/localkube/internal/sys/sudocaller"
	"github.com/localkube/localkube/pkg/failure"
)

// ExitStatus ends the program with a code and no message, because the output has said it all.
type ExitStatus int

func (s ExitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Run carries out a command line and returns the exit code.
func (a *App) Run(ctx context.Context, root *cobra.Command, args []string) int {
	if caller, underSudo := sudocaller.Find(a.Getenv); underSudo {
		if home, err := a.Home(); err == nil {
			defer caller.Lend(string(home), a.Kubeconfig(home, "").Paths())()
		}
	}
	root.SetArgs(append([]string{}, args...)) // given nil, cobra would read os.Args
	cmd, err := root.ExecuteContextC(ctx)

	var status ExitStatus
	var failed *failure.Error
	switch {
	case err == nil:
	case ctx.Err() != nil:
		failed = failure.Interrupted.Errorf("`%s` was interrupted", cmd.CommandPath())
	case errors.As(err, &status):
	case !a.started && failure.From(err).Reason == failure.Internal:
		failed = failure.Usage.Errorf("%w", err).WithAdvice("See `%s --help`.", cmd.CommandPath())
	default:
		failed = failure.From(err)
	}
	if a.renderer != nil || failed != nil {
		a.output().Finish(failed)
	}
	if failed == nil {
		return int(status)
	}
	if lastWords := a.onFailure[cmd]; lastWords != nil {
		lastWords()
	}
	fmt.Fprintln(a.Stderr, terminal.FitTo(a.Stderr, 0, "Exiting due to "+failed.Reason.ID+": "+a.explain(failed)))
	a.annotate(cmd, failed)
	return exitCode(cmd, failed.Reason.ExitCode)
}

// explain gives a failure's message, and under it the way out.
func (a *App) explain(failed *failure.Error) string {
	return terminal.Printable(strings.TrimSpace(strings.TrimSpace(failed.Error()) + "\n" + a.inOwnName(failed.Advice)))
}

// Prepare gives a command, and those below it, the behaviour that all share.
func (a *App) Prepare(cmd *cobra.Command) {
	cmd.Example = a.inOwnName(cmd.Example)
	work := cmd.RunE
	if work == nil {
		// Left to itself, cobra answers an unknown subcommand with help and exit code 0.
		cmd.Args, work = NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	if cmd.Args != nil {
		cmd.Args = explainingArgs(cmd.Args)
	}
	if operands(cmd) == "" {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a.started = true
		a.sweep()
		return work(cmd, args)
	}
	for _, below := range cmd.Commands() {
		a.Prepare(below)
	}
}

// WhenFailed has the function called if the command fails, before the cause is printed.
func (a *App) WhenFailed(cmd *cobra.Command, lastWords func()) {
	if a.onFailure == nil {
		a.onFailure = map[*cobra.Command]func(){}
	}
	a.onFailure[cmd] = lastWords
}

// UntilSecondSignal cancels the work at the first signal, and stops waiting for it at the second.
func UntilSecondSignal(signals <-chan os.Signal, work func(context.Context) int) int {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	finished := make(chan int, 1)
	go func() { finished <- work(ctx) }()
	for {
		select {
		case code := <-finished:
			return code
		case <-signals:
			if ctx.Err() != nil {
				return failure.Interrupted.ExitCode
			}
			cancel()
		}
	}
}
