package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/docker/machine/libmachine/state"
	"k8s.io/klog/v2"

	"github.com/localkube/localkube/internal/node/layout"
	"github.com/localkube/localkube/pkg/cruntime"
	"github.com/localkube/localkube/pkg/runner"
)

// holdPatience is how long the controller manager may take to freeze by itself.
const holdPatience = 10 * time.Second

// PauseWhole also freezes the controller manager by itself, so that it can be the last to wake. See resumeAll.
func (n Node) PauseWhole(ctx context.Context) error {
	if n.IsControlPlane() {
		patience, cancel := context.WithTimeout(ctx, holdPatience)
		defer cancel()
		if err := holdControllerManager(patience, n); err != nil {
			klog.V(1).Infof("cannot pause the controller manager by itself: %v", err)
		}
	}
	return n.Freeze(ctx)
}

// PauseContainers stops kubelet, and freezes the containers of these namespaces, or with none of all.
func (n Node) PauseContainers(ctx context.Context, namespaces []string) (paused int, err error) {
	if err := endHold(ctx, n); err != nil {
		return 0, err
	}
	if err := runner.Do(ctx, n, "systemctl", "stop", "kubelet"); err != nil {
		return 0, err
	}
	containers, err := runningContainers(ctx, n)
	if err != nil {
		return 0, err
	}
	if namespaces != nil {
		containers = inNamespaces(containers, namespaces)
	}
	return len(containers), cruntime.Pause(ctx, n, containers)
}

// Wake thaws a node that was found frozen, and returns when it began to. For any other that is the zero time.
func (n Node) Wake(ctx context.Context, found state.State) (time.Time, error) {
	if found != state.Paused {
		return time.Time{}, nil
	}
	began := time.Now()
	if err := n.Thaw(ctx); err != nil {
		return began, err
	}
	found, err := n.State(ctx)
	if err == nil && found == state.Paused {
		err = errors.New("a cgroup above the node is frozen; it is not localkube's, so thaw it the way it was frozen")
	}
	return began, err
}

// resumeAll thaws everything in a node and starts kubelet.
func resumeAll(ctx context.Context, node runner.Runner, nodeThawed time.Time) error {
	since := nodeThawed
	if since.IsZero() {
		since = time.Now()
	} else if err := excuseSilence(ctx, node); err != nil {
		klog.V(1).Infof("the nodes may be taken for lost for a moment: %v", err)
	}
	continued, err := cruntime.ContinueSystem(ctx, node)
	if err != nil {
		return err
	}
	containersThawed, err := cruntime.ThawAll(ctx, node)
	if err != nil {
		return err
	}
	if nodeThawed.IsZero() && !containersThawed && !continued {
		return runner.Do(ctx, node, "systemctl", "start", "containerd", "kubelet")
	}
	return markResumed(ctx, node, since)
}

// ResumeNamespaces thaws the containers of these namespaces, and starts kubelet.
func (n Node) ResumeNamespaces(ctx context.Context, namespaces []string, nodeThawed bool) error {
	began := time.Now()
	containers, err := runningContainers(ctx, n)
	if err != nil {
		return err
	}
	// The controller manager was frozen with the node.
	wanted := inNamespaces(slices.Clone(containers), namespaces)
	if nodeThawed && !slices.Contains(namespaces, "kube-system") {
		wanted = append(wanted, controllerManager(containers)...)
	}
	if err := cruntime.Resume(ctx, n, wanted); err != nil {
		return err
	}
	return markResumed(ctx, n, began)
}

// markResumed tells the checks from when evidence counts, and starts kubelet. The mark is dated back
// on the node's own clock, because a thawed kubelet renews its lease before any command can run.
func markResumed(ctx context.Context, node runner.Runner, since time.Time) error {
	if err := endHold(ctx, node); err != nil {
		return err
	}
	age := fmt.Sprintf("%.3f seconds ago", time.Since(since).Seconds())
	return runner.Do(ctx, node, runner.Script(`touch -d "$2" "$1"; systemctl start kubelet`, layout.Resumed, age)...)
}

func runningContainers(ctx context.Context, node runner.Runner) ([]cruntime.Container, error) {
	containers, err := cruntime.Containers(ctx, node)
	return slices.DeleteFunc(containers, func(c cruntime.Container) bool { return !c.Running }), err
}

func controllerManager(containers []cruntime.Container) []cruntime.Container {
	return slices.DeleteFunc(containers, func(c cruntime.Container) bool { return systemPart(c) != "kube-controller-manager" })
}

func inNamespaces(containers []cruntime.Container, namespaces []string) []cruntime.Container {
	return slices.DeleteFunc(containers, func(c cruntime.Container) bool { return !slices.Contains(namespaces, c.Namespace) })
}
