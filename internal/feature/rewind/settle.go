package rewind

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/localkube/localkube/internal/sys/clock"
)

// The programs that act on the rewind's events, or pass them on. The kernel cuts their names at 15 letters.
const (
	controllers = "etcd|kube-apiserver|systemd-socket-|kube-controller"
	followers   = controllers + "|kube-scheduler|kube-proxy|kubelet|coredns"
)

// Settle returns once nothing from after the snapshot is left, in the API or in a node.
func (r *Rewind) Settle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	past, kept, offers, last := r.discarded(), r.dependents(), r.offers(), "what was thrown away"
	// A pod that was deleted a moment before the rewind has no object any more, and may still have containers.
	maps.Copy(past.uids, r.gone)
	if err := r.releaseScheduler(ctx, past); err != nil {
		return fmt.Errorf("waiting for the controllers: %w", err)
	}
	for {
		left, err := r.leftover(ctx, past, kept, offers)
		switch {
		case err != nil:
			return fmt.Errorf("waiting for the end of %s: %w", last, err)
		case left == "":
			return nil
		}
		last = left
		klog.V(2).Infof("still there: %s", left)
		_ = clock.Sleep(ctx, 10*time.Millisecond) // the next look says what has run out
	}
}

// releaseScheduler comes after the controllers have caught up. One that hears of a pod's end
// before that of its owner makes a new pod, which should not get as far as a node.
func (r *Rewind) releaseScheduler(ctx context.Context, past *discarded) error {
	onControlPlanes := func(function string, values ...string) error {
		return r.eachNode(func(n *node) error {
			if !n.ControlPlane {
				return nil
			}
			return n.do(ctx, function, values...)
		})
	}
	for again := r.anyChanged(pods); again; {
		if err := onControlPlanes("await_calm", controllers); err != nil {
			return err
		}
		swept, err := r.sweep(ctx, past)
		if err != nil {
			return err
		}
		again = swept != ""
	}
	return onControlPlanes("resume_scheduler")
}

// leftover removes what it can of the past. It names something that it found, or nothing.
func (r *Rewind) leftover(ctx context.Context, past *discarded, kept dependents, offers offers) (string, error) {
	left := make([]string, len(r.nodes))
	err := r.eachNode(func(n *node) (err error) {
		left[slices.Index(r.nodes, n)], err = n.leftover(ctx, past)
		return err
	})
	if err != nil {
		return "", err
	}
	if swept, err := r.sweep(ctx, past); swept != "" || err != nil {
		return swept, err
	}
	if found := slices.Max(left); found != "" {
		return found, nil
	}
	if lost := kept.lost(r.live.objects); !lost.empty() {
		return "the API server's repairs", r.live.write(ctx, lost)
	}
	return offers.lagging(ctx, r.REST)
}

// sweep deletes the stragglers, and names one.
func (r *Rewind) sweep(ctx context.Context, past *discarded) (string, error) {
	recent, err := r.live.refresh(ctx)
	if key := past.lostAgain(r.live.objects); err == nil && key != "" {
		return "", fmt.Errorf("%s was deleted again", key)
	}
	stragglers := past.stragglers(recent, r.live.objects)
	klog.V(3).Infof("of %d keys written since, these stem from the past: %q", len(recent), stragglers)
	if err != nil || len(stragglers) == 0 {
		return "", err
	}
	return stragglers[0], r.live.write(ctx, writes{deletes: stragglers})
}

func (n *node) leftover(ctx context.Context, past *discarded) (string, error) {
	if err := n.listSandboxes(ctx); err != nil {
		return "", err
	}
	if found, err := n.evict(ctx, func(pod types.UID) bool { return past.uids[pod] }); err != nil || found {
		return "a pod's containers on " + n.Name, err
	}
	if err := n.do(ctx, "await_calm", followers); err != nil {
		return "", err
	}
	said, err := n.ask(ctx, "leftovers", past.addresses...)
	if routed := said.all("routed"); len(routed) > 0 {
		return fmt.Sprintf("the rules for %s on %s", routed[0], n.Name), err
	}
	for _, pod := range said.all("mounted") {
		if past.uids[types.UID(pod)] {
			return fmt.Sprintf("the mounts of pod %s on %s", pod, n.Name), err
		}
	}
	return "", err
}
