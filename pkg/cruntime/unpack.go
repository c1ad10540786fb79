package cruntime

import (
	"context"
	"fmt"

	"github.com/localkube/localkube/pkg/runner"
)

// unpackedMark is in a node whose preloaded images are unpacked. The drivers' store.sh names it too.
const unpackedMark = "/var/lib/containerd/localkube-unpacked"

// Packed reports whether the node's preloaded images have yet to be unpacked, in a form that other nodes can use.
func Packed(ctx context.Context, node runner.Runner) (bool, error) {
	const script = `systemctl start localkube-store 2>/dev/null || true
[ -e "$1" ] || grep "^ *snapshotter = ['\"]overlayfs" "$2" || true`
	said, err := runner.Output(ctx, node, runner.Script(script, unpackedMark, configFile)...)
	return said != "", err
}

// Unpack unpacks the preloaded images side by side, and calls keep while containerd is stopped.
// No container may have run in the node.
func Unpack(ctx context.Context, node runner.Runner, keep func(context.Context) error) error {
	// kindnet is not installed by default, and containerd unpacks an image when it is first run.
	const script = `export CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1
ctr --namespace k8s.io images list | sed -n '/^sha256:/d; /kindnet/d; s/^[^ ]*  *[^ ]*  *\(sha256:[0-9a-f]*\) .*/\1/p' | sort -u |
	xargs -r -n 1 -P 4 ctr --namespace k8s.io snapshots --snapshotter overlayfs unpack >/dev/null
touch "$1"
systemctl stop containerd`
	err := runner.Do(ctx, node, runner.Script(script, unpackedMark)...)
	if err == nil {
		err = keep(ctx)
	}
	if restart := runner.Do(ctx, node, "systemctl", "start", "containerd"); restart != nil {
		return fmt.Errorf("starting containerd: %w", restart)
	}
	return err
}
