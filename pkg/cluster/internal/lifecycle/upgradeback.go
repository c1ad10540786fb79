package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/localkube/localkube/pkg/cluster/internal/disruption"
	"github.com/localkube/localkube/pkg/cluster/internal/midupgrade"
	"github.com/localkube/localkube/pkg/cluster/internal/nodes"
	"github.com/localkube/localkube/pkg/cluster/internal/spec"
	"github.com/localkube/localkube/pkg/cluster/internal/steps"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
	"github.com/localkube/localkube/pkg/progress"
)

// fallBack undoes an upgrade that has failed in this command, and keeps the cause as the error.
func (r *Run) fallBack(ctx context.Context, u profile.Upgrade, cause *failure.Error) error {
	r.Report.Warn("The upgrade has failed, so the cluster returns to Kubernetes %s", u.From.KubernetesVersion)
	state, back := "with its data", r.raiseAll
	if r.want.Profile.Upgrade != nil {
		state, back = "as it was at "+u.Saved.Local().Format(time.TimeOnly), r.goBack
	}
	r.deadline, r.memory.provisioned = steps.NewDeadline(r.want.Timeout), false
	err := back(ctx)
	if err == nil {
		err = r.run(ctx, append(always(awaitKubernetes()), clearAway()...))
	}
	if err != nil {
		return r.halfUpgraded(fmt.Errorf("%w\nThe way back was taken because the upgrade had failed: %w", err, cause))
	}
	return cause.Reason.Errorf("the upgrade to Kubernetes %s failed, and the cluster runs %s again, %s: %w", u.Goal(), u.From.KubernetesVersion, state, cause).
		WithAdvice("%s", cause.Advice)
}

// goBack is a restore of the snapshot from before the upgrade, into nodes that boot from their earlier images.
// A restore or a reset brings a state of its own. The caller clears away.
func (r *Run) goBack(ctx context.Context) error {
	if err := r.run(ctx, slices.Concat(when(r.want.Replace == nil, openSaved()), always(obtainEarlier(), decideReturn()))); err != nil {
		return err
	}
	r.memory.provisioned, r.memory.rewindFailed, r.memory.rebootFor = false, true, ""
	if err := r.converge(ctx, returnPlan); err != nil {
		return err
	}
	r.reopen()
	return nil
}

func returnPlan(want *spec.Spec, seen Observed) []Step {
	plan := Plan(want, seen)
	if want.Replace == nil {
		return plan
	}
	at := func(ids ...string) int {
		return slices.IndexFunc(plan, func(step Step) bool { return slices.Contains(ids, step.ID) })
	}
	// The step after the staging is its switch.
	first, switches := at("reach", "stage"), at("stage")+1
	return slices.Concat(plan[:first], always(powerOffAll()), plan[first:switches], always(dropEtcd(), plan[switches], closeSaved(), endUpgrade()), plan[switches+1:])
}

func openSaved() Step {
	return Step{ID: "open-saved", Do: func(ctx context.Context, r *Run) (err error) {
		r.want.Source, err = midupgrade.OpenSave(ctx, r.Cluster)
		return err
	}}
}

// obtainEarlier comes while the upgrade can still be finished instead.
func obtainEarlier() Step {
	return Step{ID: "earlier-images", Download: true, Explain: beforeNodes, Do: func(ctx context.Context, r *Run) error {
		return r.ensureImages(ctx, r.want.Profile.Returning().Releases()...)
	}}
}

// decideReturn is the point from which every start goes back.
func decideReturn() Step {
	return Step{ID: "decide-return", Do: func(_ context.Context, r *Run) error {
		p := r.want.Profile.Returning()
		r.Report.Step(progress.StartNode, "Returning to Kubernetes %s", p.KubernetesConfig.KubernetesVersion)
		if r.want.Replace == nil {
			r.Report.Warn("What was written to the cluster after %s is discarded", p.Upgrade.Saved.Local().Format(time.DateTime))
			r.want.Replace = &spec.Replacement{}
		}
		return r.adopt(p)
	}}
}

// powerOffAll shuts nothing down in order, since what runs is about to be thrown away.
func powerOffAll() Step {
	return Step{ID: "power-off", Explain: inSnapshot, Do: func(ctx context.Context, r *Run) error {
		defer r.Announce(ctx, disruption.Restarted)()
		return r.running.Nodes.Each(func(node nodes.Node) error {
			if err := node.ThawForKill(ctx); err != nil {
				return err
			}
			return node.PowerOff(ctx)
		})
	}}
}

// dropEtcd comes once the snapshot's objects are in the node, which fills a new etcd with them.
func dropEtcd() Step {
	return Step{ID: "drop-etcd", Explain: inSnapshot, Do: func(ctx context.Context, r *Run) error {
		return r.running.Nodes.ControlPlanes().Each(func(node nodes.Node) error { return node.Guest.DropEtcd(ctx) })
	}}
}

// closeSaved makes the rest of the command an ordinary start.
func closeSaved() Step {
	return Step{ID: "close-saved", Do: func(_ context.Context, r *Run) error {
		r.want.Close()
		r.want.Source, r.want.NewState, r.want.Replace = nil, nil, nil
		return nil
	}}
}
