package native

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/runner"
)

// sudoPrompt has a line to itself, or a progress display would draw over it.
const sudoPrompt = "\nThe native driver needs root. Password of %p for sudo:\n"

// LocalRoot runs commands as root on this machine, through sudo for an ordinary user.
func LocalRoot(local runner.Runner) runner.Runner {
	return runner.Func(func(ctx context.Context, cmd runner.Command) error {
		switch {
		case runtime.GOOS != "linux":
			return failure.DriverUnsupported.Errorf("the native driver runs only on Linux").WithAdvice("Use --driver=docker.")
		case os.Geteuid() == 0:
			return local.Run(ctx, cmd)
		}
		err := runner.Prefix(local, "sudo", "--prompt="+sudoPrompt, "--").Run(ctx, cmd)
		if errors.Is(err, exec.ErrNotFound) || sudoRefused(err) {
			return failure.NativePermission.Errorf("the native driver needs root, and sudo did not grant it: %w", err).
				WithAdvice("Run localkube as root or from a terminal where sudo works, or use --driver=docker.")
		}
		return runner.Rename(err, cmd.Args)
	})
}

func sudoRefused(err error) bool {
	var exit *runner.ExitError
	if !errors.As(err, &exit) {
		return false
	}
	return slices.ContainsFunc([]string{"password is required", "incorrect password", "sudoers", "not allowed to execute", "no new privileges"},
		func(phrase string) bool { return strings.Contains(exit.Stderr, phrase) })
}

// UpLocally reports, without needing root, whether a node of this machine is up: its link ends with it.
func UpLocally(id string, index int) bool {
	_, err := net.InterfaceByName(fmt.Sprintf("lk%s-%d", id, index))
	return err == nil
}
