package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/docker/machine/libmachine/state"
	semver "k8s.io/apimachinery/pkg/util/version"

	"github.com/localkube/localkube/pkg/cluster/internal/midupgrade"
	"github.com/localkube/localkube/pkg/cluster/internal/nodes"
	"github.com/localkube/localkube/pkg/driver/fake"
)

// Of an upgrade, the model keeps the user's file outside /var in Root.Data, and its packed copy in Own.Staged.
// Own.Data is the snapshot, and Own.Settings the version that last wrote etcd's files.

func minorOf(version string) int { return int(semver.MustParseGeneric(version).Minor()) }

// checkVersions refuses what Kubernetes and etcd do: a step back, a skipped minor version, and a kubelet ahead of its API server.
func checkVersions(r *Run, of nodes.Node, node *fake.Node) error {
	p := r.want.Profile
	own, _ := p.FindNode(of.Name)
	if wanted := p.SeenBy(own).KubernetesConfig.KubernetesVersion; node.Version != wanted || minorOf(wanted) > minorOf(p.KubernetesConfig.KubernetesVersion) {
		return fmt.Errorf("%s has booted %s, and is to run %s in a cluster of %s", of.Name, node.Version, wanted, p.KubernetesConfig.KubernetesVersion)
	}
	if of.IsControlPlane() {
		if step := minorOf(node.Version) - minorOf(cmp.Or(node.Own.Settings, node.Version)); step < 0 || step > 1 {
			return fmt.Errorf("%s cannot read what %s has written", node.Version, node.Own.Settings)
		}
		node.Own.Settings = node.Version
	}
	return nil
}

func inEachModel(call string, act func(*fake.Node)) func(context.Context, *Run) error {
	return func(ctx context.Context, r *Run) error {
		return r.running.Nodes.Each(func(node nodes.Node) error { return node.Guest.(model).do(ctx, call, act) })
	}
}

func expectAll(ctx context.Context, r *Run) error {
	return r.running.Nodes.Each(func(node nodes.Node) error { return expectKubernetes(ctx, r, node) })
}

func modelledUpgrade(step Step) Step {
	switch step.ID {
	case "authority", "expect-release":
		step.Do = nil
	case "raise-member":
		step.Do = func(ctx context.Context, r *Run) error {
			return r.running.Nodes.Each(func(node nodes.Node) error {
				if _, err := r.raiseWorker(ctx, node, SeenNode{State: state.Error}, r.boot); err != nil {
					return err
				}
				return r.startRuntime(ctx, node)
			})
		}
	case "start-member":
		step.Do = func(ctx context.Context, r *Run) error {
			return r.running.Nodes.ControlPlanes().Each(func(node nodes.Node) error { return runKubernetes(ctx, r, node) })
		}
	case "open-saved":
		open := step.Do
		step.Do = func(ctx context.Context, r *Run) error {
			if midupgrade.HasSave(r.Cluster) {
				return nil
			}
			return open(ctx, r)
		}
	case "removals", "working":
		step.Do = expectAll
	case "verify-node":
		step.Around = func(ctx context.Context, r *Run, rest func(context.Context) error) error {
			if err := rest(ctx); err != nil {
				return err
			}
			return expectAll(ctx, r)
		}
	case "save":
		step.Do = func(ctx context.Context, r *Run) error {
			if err := inEachModel("Save", func(node *fake.Node) { node.Own.Data = node.Disk.Data })(ctx, r); err != nil {
				return err
			}
			return os.WriteFile(r.File("before-upgrade.snapshot"), nil, 0o600)
		}
	case "tidy":
		step.Do = inEachModel("Tidy", func(node *fake.Node) { node.Own.Staged = "" })
	case "renew-addons":
		step.Do = func(ctx context.Context, r *Run) error {
			if behind := r.running.Nodes.ControlPlanes().Where(nodes.Node.IsBehind); len(behind) > 0 {
				return fmt.Errorf("the add-ons are upgraded ahead of %s", behind[0].Name)
			}
			return expectAll(ctx, r)
		}
	}
	return step
}
