package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/localkube/localkube/pkg/runner"
)

// DefaultTimeout is the deadline of an operation that is given none.
const DefaultTimeout = 6 * time.Minute

// deadline is the one limit of a start. Only downloads are outside it.
type deadline struct{ at time.Time }

func (d *deadline) within(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithDeadline(ctx, d.at)
	defer cancel()
	return step(ctx)
}

// outside stops the clock for a step.
func (d *deadline) outside(step func() error) error {
	defer func(began time.Time) { d.at = d.at.Add(time.Since(began)) }(time.Now())
	return step()
}

// boundExceptPulls keeps a daemon that hangs from holding up a step that runs outside the deadline.
func (d *deadline) boundExceptPulls(daemon runner.Runner) runner.Runner {
	left := time.Until(d.at)
	return runner.Func(func(ctx context.Context, cmd runner.Command) error {
		if !slices.Contains(cmd.Args, "pull") {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, left)
			defer cancel()
		}
		return daemon.Run(ctx, cmd)
	})
}
