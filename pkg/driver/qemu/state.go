package qemu

import (
	"context"
	"errors"
	"fmt"

	"github.com/docker/machine/libmachine/state"

	"github.com/localkube/localkube/pkg/failure"
)

var errNotRunning = errors.New("QEMU is not running")

func (v *vm) state(ctx context.Context) (state.State, error) {
	status, err := v.ask(ctx, "query-status")
	if status == "io-error" {
		// QEMU halts the guest while this machine's disk is full. There may be room by now.
		status, err = v.ask(ctx, "cont", "query-status")
	}
	switch {
	case errors.Is(err, errNotRunning) && v.made():
		return state.Stopped, nil
	case errors.Is(err, errNotRunning):
		return state.None, nil
	case err != nil && ctx.Err() != nil:
		return state.Error, err
	case err != nil:
		return state.Error, v.needsRestart(err)
	}
	switch status {
	case "running":
		return state.Running, nil
	case "paused", "prelaunch":
		return state.Paused, nil
	case "shutdown":
		return state.Stopping, nil
	case "io-error":
		return state.Error, failure.DiskFull.Errorf("QEMU has halted the VM, because it cannot write to %s", v.path(diskFile)).
			WithAdvice("Free some disk space and run the command again.")
	}
	return state.Error, v.needsRestart(fmt.Errorf("QEMU gives the VM's state as %q", status))
}

func (v *vm) needsRestart(err error) error {
	return failure.QEMUFailed.Errorf("%w", err).WithAdvice("Run `localkube stop -p %s`, then start again.", v.Profile.Name)
}
