package nodes

import (
	"context"
	_ "embed"

	"github.com/localkube/localkube/internal/node/layout"
	"github.com/localkube/localkube/internal/node/script"
	"github.com/localkube/localkube/pkg/runner"
)

//go:embed wake.sh
var wake string

const endWake = "systemctl stop localkube-wake 2>/dev/null || true\n"

// excuseSilence is for a control plane that was just thawed, while its controller manager is still frozen.
// Awake, that would at once judge the nodes by the leases it last saw, and mark all pods unready for ten
// seconds. Touching each Node makes that write fail, and by the next try it has seen the new leases.
func excuseSilence(ctx context.Context, node runner.Runner) error {
	return runner.Do(ctx, node, "bash", "-c", script.Expand(wake), "wake.sh", "excuse")
}

// holdControllerManager freezes it just before its whole node is, so that it is the last to wake; see
// excuseSilence. The node wakes it by itself, however it is thawed, and also if it is never frozen.
func holdControllerManager(ctx context.Context, node runner.Runner) error {
	file := runner.File{Path: layout.Run + "/wake.sh", Mode: 0o644, Data: []byte(script.Expand(wake))}
	return runner.WriteAndRun(ctx, node, []runner.File{file}, endWake+`exec bash "$1" hold`, file.Path)
}

// endHold wakes a held controller manager now, so that nothing wakes it out of a later pause.
func endHold(ctx context.Context, node runner.Runner) error {
	return runner.Do(ctx, node, runner.Script(endWake)...)
}
