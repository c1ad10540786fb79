package lifecycle

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/localkube/localkube/pkg/cluster/internal/checks"
	"github.com/localkube/localkube/pkg/cluster/internal/midupgrade"
	"github.com/localkube/localkube/pkg/cluster/internal/steps"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
	"github.com/localkube/localkube/pkg/progress"
)

// An upgrade moves one node at a time: it shuts the node down, gives it the next release in the profile, and has
// an ordinary plan bring it back. So the profile always says what each node is to run, and what is left to do.

// upgradeAndConverge is converge, after whatever there is to do about versions.
func (r *Run) upgradeAndConverge(ctx context.Context) error {
	switch want := r.want; {
	case want.Upgrade == nil && (want.Saved == nil || want.DryRun || want.DownloadOnly || !midupgrade.HasSave(r.Cluster)):
	case want.Upgrade == nil:
		// An upgrade was killed before its first change, or after its last.
		if err := r.converge(ctx, Plan); err != nil {
			return err
		}
		r.reopen()
		return r.run(ctx, clearAway())
	case want.DryRun:
		if err := r.deadline.Within(ctx, r.describeUpgrade); err != nil {
			return beforeNodes(r, err)
		}
	case want.DownloadOnly:
		return r.run(ctx, always(obtainReleases(new(profile.Upgrade)), cacheKubectl()))
	default:
		if err := want.Bare(ctx, func() error { return r.changeVersion(ctx) }); err != nil {
			return err
		}
	}
	return r.converge(ctx, Plan)
}

func (r *Run) changeVersion(ctx context.Context) error {
	switch u := r.want.Profile.Upgrade; {
	case u == nil:
	case u.Returning || r.want.Upgrade.GiveUp:
		if err := r.goBack(ctx); err != nil {
			return r.halfUpgraded(err)
		}
	default:
		// The cluster may have been in use for days since the save, so only the user can ask for the way back.
		r.Report.Step(progress.StartNode, "Finishing the upgrade to Kubernetes %s, which was cut short", u.Goal())
		if err := r.raiseAll(ctx); err != nil {
			return r.halfUpgraded(err)
		}
		return r.halfUpgraded(r.climb(ctx, *u))
	}
	return r.beginUpgrade(ctx)
}

func (r *Run) beginUpgrade(ctx context.Context) error {
	var u profile.Upgrade
	rises := len(r.want.Upgrade.Versions) > 0
	if err := r.run(ctx, when(rises, obtainReleases(&u))); err != nil {
		return err
	}
	if err := r.raiseAll(ctx); err != nil {
		return err
	}
	if err := r.run(ctx, when(rises, nameRemovals(&u), awaitKubernetes())); err != nil {
		return err
	}
	if err := r.catchUp(ctx, r.behind(profile.RoleWorker)); err != nil {
		return err
	}
	if !rises {
		return r.run(ctx, clearAway())
	}
	u = r.want.Profile.PlanUpgrade(u.Route, r.want.Upgrade.BaseImage, r.want.ControlPlaneOnly)
	u.Saved = time.Now().UTC()
	if err := r.run(ctx, always(saveForUpgrade())); err != nil {
		return err
	}
	err := r.climb(ctx, u)
	// Once it has ended, only the clearing away can have failed.
	if p := r.want.Profile; err == nil || ctx.Err() != nil || p.Upgrade == nil && p.Release() != u.From {
		return r.halfUpgraded(err)
	}
	return r.fallBack(ctx, u, failure.From(failure.GuestStart.Wrap(err)))
}

// raiseAll leaves every node up, with the release that the profile gives it.
func (r *Run) raiseAll(ctx context.Context) error {
	err := r.converge(ctx, Plan)
	r.memory.provisioned = err == nil
	r.reopen()
	return err
}

// climb goes through the releases that are left, in kubeadm's order: the first control plane, the others, the add-ons, the workers.
func (r *Run) climb(ctx context.Context, u profile.Upgrade) error {
	for {
		if r.want.Profile.Upgrade != nil {
			if err := r.completeRelease(ctx); err != nil {
				return err
			}
		}
		p := r.want.Profile
		next, found := u.After(p.Release())
		if !found {
			return r.run(ctx, append(always(forgetBoot(), endUpgrade()), clearAway()...))
		}
		r.deadline = steps.NewDeadline(r.want.Timeout)
		err := r.run(ctx, slices.Concat(
			always(takeRelease(next)),
			when(r.want.Driver.Host().Traits().Remote, sendImage()),
			always(moveNode(p.ControlPlane(), next, func(p *profile.Profile) *profile.Profile { return p.Advanced(u, next, r.want.Upgrade.Tuning) })),
		))
		if err != nil {
			return err
		}
		if err := r.raiseAll(ctx); err != nil {
			return err
		}
	}
}

func (r *Run) completeRelease(ctx context.Context) error {
	// The next control plane may go down only once the one before it serves.
	others := r.behind(profile.RoleControlPlane)
	if err := r.run(ctx, append(always(expectRelease(r.want.Profile.ControlPlane().Name)), when(len(others) > 0, awaitKubernetes())...)); err != nil {
		return err
	}
	if err := r.catchUp(ctx, others); err != nil {
		return err
	}
	if err := r.run(ctx, always(renewAddons())); err != nil {
		return err
	}
	return r.catchUp(ctx, r.behind(profile.RoleWorker))
}

// behind returns the nodes of a role that are to follow the first control plane.
func (r *Run) behind(role profile.Role) []profile.Node {
	return slices.DeleteFunc(slices.Clone(r.want.Profile.Nodes), func(node profile.Node) bool {
		return node.Role != role || !node.IsBehind() || r.want.ControlPlaneOnly && !node.IsControlPlane()
	})
}

// catchUp gives running nodes the cluster's release, one after the other.
func (r *Run) catchUp(ctx context.Context, laggards []profile.Node) error {
	for _, node := range laggards {
		p := r.want.Profile
		move := moveNode(node, p.Release(), func(p *profile.Profile) *profile.Profile { return p.CaughtUp(node.Name) })
		if err := r.run(ctx, slices.Concat(always(move), rejoin(p, node.Name), always(expectRelease(node.Name)))); err != nil {
			return err
		}
		r.reopen()
	}
	return nil
}

// halfUpgraded adds the ways out to an error, if it has left an upgrade under way.
func (r *Run) halfUpgraded(err error) error {
	if err == nil || r.want.Profile.Upgrade == nil {
		return err
	}
	if errors.Is(err, context.Canceled) {
		r.Report.Warn("The upgrade has not ended. `localkube start -p %s` goes on with it", r.Name)
	}
	return midupgrade.Unfinished(r.want.Profile, err)
}

// describeUpgrade is the first part of a dry run.
func (r *Run) describeUpgrade(ctx context.Context) error {
	want, p := r.want, r.want.Profile
	if u := p.Upgrade; u != nil && (u.Returning || want.Upgrade.GiveUp) {
		r.Report.Info("Would return to Kubernetes %s, and to the state from before the upgrade", u.From.KubernetesVersion)
	} else if u != nil {
		r.Report.Info("Would finish the upgrade to Kubernetes %s", u.Goal())
		return nil
	}
	for _, node := range r.behind(profile.RoleWorker) {
		r.Report.Info("Would upgrade node %q to Kubernetes %s", node.Name, p.KubernetesConfig.KubernetesVersion)
	}
	if len(want.Upgrade.Versions) == 0 {
		return nil
	}
	route, err := r.findRoute(ctx, r.Images.For(p.Architecture).Plan)
	if err != nil {
		return err
	}
	var versions []string
	for _, release := range route {
		versions = append(versions, release.KubernetesVersion)
	}
	r.Report.Info("Would save the cluster, and upgrade it from Kubernetes %s to %s", p.KubernetesConfig.KubernetesVersion, strings.Join(versions, ", then to "))
	r.reopen()
	if checks.ExpectAPIServer(ctx, r.Cluster, r.running) != nil {
		r.Report.Info("The cluster is not running, so its objects were not checked for APIs that are removed")
		return nil
	}
	return r.run(ctx, always(nameRemovals(&profile.Upgrade{Route: route})))
}
