package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/localkube/localkube/internal/feature/upgrade"
	"github.com/localkube/localkube/internal/node/nodeimage"
	"github.com/localkube/localkube/internal/sys/atomicfile"
	"github.com/localkube/localkube/internal/sys/kube"
	"github.com/localkube/localkube/internal/sys/reconcile"
	"github.com/localkube/localkube/pkg/bootstrapper"
	"github.com/localkube/localkube/pkg/cluster/internal/checks"
	"github.com/localkube/localkube/pkg/cluster/internal/disruption"
	"github.com/localkube/localkube/pkg/cluster/internal/handle"
	"github.com/localkube/localkube/pkg/cluster/internal/midupgrade"
	"github.com/localkube/localkube/pkg/cluster/internal/nodes"
	"github.com/localkube/localkube/pkg/cluster/internal/restore"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
	"github.com/localkube/localkube/pkg/progress"
)

// obtainReleases gets every image before anything changes, also those that the way back needs.
func obtainReleases(u *profile.Upgrade) Step {
	return Step{
		ID: "releases", Download: true, Explain: beforeNodes, Stage: progress.Artifacts, Announce: "Finding the node images for the upgrade",
		Do: func(ctx context.Context, r *Run) (err error) {
			p := r.want.Profile
			if u.Route, err = r.findRoute(ctx, r.Images.For(p.Architecture).Obtain); err != nil {
				return err
			}
			if r.want.DownloadOnly {
				r.image = handle.ImageOf(u.Route[len(u.Route)-1])
			}
			return r.ensureImages(ctx, p.Releases()...)
		},
	}
}

func (r *Run) ensureImages(ctx context.Context, releases ...profile.Release) error {
	for _, release := range releases {
		if err := r.Images.For(r.want.Profile.Architecture).Ensure(ctx, handle.ImageOf(release), r.imageRequest().Daemon, r.Report); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) findRoute(ctx context.Context, find func(context.Context, nodeimage.Request) (nodeimage.Image, error)) (route []profile.Release, _ error) {
	for _, version := range r.want.Upgrade.Versions {
		request := r.imageRequest()
		request.KubernetesVersion, request.BaseImage = version, r.want.Upgrade.BaseImage
		image, err := find(ctx, request)
		if err != nil {
			return nil, err
		}
		route = append(route, profile.Release{KubernetesVersion: image.KubernetesVersion, Image: profile.NodeImage{Reference: image.Reference, ID: image.ID}})
	}
	return route, nil
}

func nameRemovals(u *profile.Upgrade) Step {
	return Step{ID: "removals", Do: func(ctx context.Context, r *Run) error {
		p := r.running.Profile
		var found []upgrade.Removal
		err := reconcile.Until(ctx, "APIs that the upgrade removes", r.Report, func(ctx context.Context) (err error) {
			found, err = upgrade.Removals(ctx, r.RESTConfig(p), p.KubernetesConfig.KubernetesVersion, u.Goal())
			return err
		})
		for _, removal := range found {
			r.Report.Warn("%s", removal)
		}
		return err
	}}
}

func awaitKubernetes() Step {
	return Step{ID: "working", Do: func(ctx context.Context, r *Run) error { return checks.AwaitKubernetes(ctx, r.Cluster, r.running, nil) }}
}

// saveForUpgrade also notes the workloads that are ready, for the last wait.
func saveForUpgrade() Step {
	return Step{
		ID: "save", Stage: progress.StartNode, Announce: "Saving the cluster, for the way back",
		Do: func(ctx context.Context, r *Run) error {
			source, err := restore.WholeSource(r.Cluster, r.running)
			if err != nil {
				return err
			}
			var ready []kube.Ref
			findReady := source.Ready
			source.Ready = func(ctx context.Context, version string) (_ []kube.Ref, err error) {
				ready, err = findReady(ctx, version)
				return ready, err
			}
			if err := midupgrade.KeepSave(ctx, r.Cluster, source); err != nil {
				return err
			}
			return checks.OweWorkloads(r.Cluster, ready)
		},
		Explain: func(_ *Run, err error) error {
			return fmt.Errorf("the cluster was not upgraded, because it could not be saved first: %w", failure.GuestSnapshot.Wrap(err))
		},
	}
}

// takeRelease makes a release's image the one that nodes boot from.
func takeRelease(release profile.Release) Step {
	return Step{ID: "release", Download: true, Explain: beforeNodes, Do: func(ctx context.Context, r *Run) error {
		r.image = handle.ImageOf(release)
		if err := r.ensureImages(ctx, release); err != nil {
			return err
		}
		return r.want.TakeKindnet(ctx, r.image)
	}}
}

// moveNode leaves a running node off, and only then changes the profile: a node that is up always runs what that says.
func moveNode(of profile.Node, to profile.Release, change func(*profile.Profile) *profile.Profile) Step {
	return Step{
		ID: "move", Stage: progress.StartNode, Announce: fmt.Sprintf("Upgrading node %q to Kubernetes %s", of.Name, to.KubernetesVersion),
		Do: func(ctx context.Context, r *Run) error {
			node := r.running.Nodes.Named(of.Name)
			defer r.AnnounceOf(ctx, of, disruption.Restarted)()
			if err := node.Guest.ShutDown(ctx, nodes.DefaultGrace); err != nil {
				return node.Blame(err)
			}
			if err := node.Guest.Pack(ctx); err != nil {
				return node.Blame(err)
			}
			if err := node.PowerOff(ctx); err != nil {
				return node.Blame(err)
			}
			return r.adopt(change(r.want.Profile))
		},
	}
}

// expectRelease keeps a node whose driver has booted other programs from passing for upgraded.
func expectRelease(name string) Step {
	return Step{ID: "expect-release", Do: func(ctx context.Context, r *Run) error {
		node := r.running.Nodes.Named(name)
		return node.Blame(upgrade.ExpectVersion(ctx, node, r.running.SeenBy(node.Node).KubernetesConfig.KubernetesVersion))
	}}
}

// adopt saves a profile with other releases. During an upgrade kubeadm changes the base resources, so they are recorded anew.
func (r *Run) adopt(p *profile.Profile) error {
	if p.Upgrade != nil || r.want.Profile.Upgrade != nil {
		if err := atomicfile.Remove(r.BaseResourcesFile()); err != nil {
			return failure.HostHome.Wrap(err)
		}
	}
	if err := r.Home.Save(p); err != nil {
		return err
	}
	r.want.Profile = p
	r.reopen()
	return nil
}

// renewAddons follows the last control plane. Nodes that are behind first get the images, as a node may have no registry.
func renewAddons() Step {
	return Step{ID: "renew-addons", Stage: progress.Verify, Announce: "Upgrading kube-proxy, CoreDNS and the add-ons", Do: func(ctx context.Context, r *Run) error {
		first := r.running.ControlPlane()
		return checks.AwaitKubernetes(ctx, r.Cluster, r.running, func(ctx context.Context) error {
			if laggards := r.running.Nodes.Where(nodes.Node.IsBehind); len(laggards) > 0 {
				names, err := upgrade.AddonImages(ctx, first)
				if err == nil {
					err = laggards.Each(func(node nodes.Node) error { return upgrade.CopyImages(ctx, names, first, node) })
				}
				if err != nil {
					return err
				}
			}
			// A webhook of the user's may have yet to come back.
			return reconcile.Until(ctx, "The add-ons", r.Report, func(ctx context.Context) error {
				left, err := upgrade.RenewAddons(ctx, first)
				for _, name := range left {
					r.Report.Info("%s keeps its image, which is not the one that kubeadm gave it", name)
				}
				return errors.Join(err, r.AddonInstaller(r.running).FollowNodeImage(ctx))
			})
		})
	}}
}

// forgetBoot has the workloads check go by what was ready before the upgrade, and not before its last boot.
func forgetBoot() Step {
	return Step{ID: "forget-boot", Do: func(ctx context.Context, r *Run) error {
		return bootstrapper.ForgetVersionAtBoot(ctx, r.running.ControlPlane())
	}}
}

func endUpgrade() Step {
	return Step{ID: "end-upgrade", Do: func(_ context.Context, r *Run) error { return r.adopt(r.want.Profile.Settled()) }}
}

// clearAway drops the save last, as that tells the next start that this is yet to be done.
func clearAway() []Step {
	return always(tidyNodes(), Step{ID: "drop-save", Do: func(_ context.Context, r *Run) error { return midupgrade.DropSave(r.Cluster) }})
}

// tidyNodes only frees room, so its failure is no failure of the upgrade. It takes all nodes if none is named.
func tidyNodes(names ...string) Step {
	return Step{ID: "tidy", Do: func(ctx context.Context, r *Run) error {
		api, err := typedcore.NewForConfig(r.RESTConfig(r.running.Profile))
		if err != nil {
			return err
		}
		inUse, err := upgrade.ImagesInUse(ctx, api)
		if err == nil {
			err = r.running.Nodes.Where(func(node nodes.Node) bool { return len(names) == 0 || slices.Contains(names, node.Name) }).
				Each(func(node nodes.Node) error { return upgrade.Tidy(ctx, node, inUse) })
		}
		if err != nil {
			r.Report.Warn("What the earlier version has left in the nodes could not be removed: %v", err)
		}
		return nil
	}}
}
