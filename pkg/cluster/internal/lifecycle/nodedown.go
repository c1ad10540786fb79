package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/docker/machine/libmachine/state"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/localkube/localkube/internal/sys/words"
	"github.com/localkube/localkube/pkg/cluster/internal/checks"
	"github.com/localkube/localkube/pkg/cluster/internal/disruption"
	"github.com/localkube/localkube/pkg/cluster/internal/handle"
	"github.com/localkube/localkube/pkg/cluster/internal/midupgrade"
	"github.com/localkube/localkube/pkg/cluster/internal/nodes"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
	"github.com/localkube/localkube/pkg/progress"
)

// StopNode shuts one node down and keeps its data.
func StopNode(ctx context.Context, c *handle.Cluster, name string, grace time.Duration) error {
	return changeNode(ctx, c, "node stop", failure.GuestStop, name, func(saved *handle.Instance, node nodes.Node) error {
		defer c.AnnounceOf(ctx, node.Node, disruption.Stopped)()
		c.Report.Step(progress.Stopping, "Stopping node %q", node.Name)
		last := false
		if all := saved.Nodes.ControlPlanes(); node.IsControlPlane() {
			others, err := all.Without(node.Name).In(ctx, state.Running, state.Paused, state.Starting)
			if err != nil {
				return err
			}
			if last = len(others) == 0; !last && len(others) < profile.Quorum(len(all)) {
				c.Report.Warn("etcd needs %d of the %d control planes, so the cluster will not answer until you start one again", profile.Quorum(len(all)), len(all))
			}
		}
		return runOn(ctx, c, saved, grace+handle.DefaultTimeout, slices.Concat(
			when(last && saved.Autostart, suspendAutostart()),
			when(last, dismissCompanion()),
			always(shutDownNode(node, grace)),
			when(last, endCompanion()),
		))
	})
}

// DeleteNode removes any node but the first, with its data, from a running cluster.
func DeleteNode(ctx context.Context, c *handle.Cluster, name string, grace time.Duration) error {
	return changeNode(ctx, c, "node delete", failure.GuestNodeDelete, name, func(saved *handle.Instance, node nodes.Node) error {
		timeout := grace + handle.DefaultTimeout
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if node.IsPrimary() && len(saved.ControlPlanes()) > 1 {
			return failure.Usage.Errorf("node %q is the first control plane, which holds the cluster's volumes", node.Name).
				WithAdvice("Delete another, or stop this one with `localkube node stop %s -p %s`.", node.Name, c.Name)
		} else if node.IsPrimary() {
			return failure.Usage.Errorf("node %q is the control plane, which the cluster cannot do without", node.Name).
				WithAdvice("`localkube delete -p %s` deletes the whole cluster.", c.Name)
		}
		// The way back from an upgrade needs every node that was saved.
		if err := midupgrade.Refuse(c); err != nil {
			return err
		}
		if err := checks.ExpectAPIServer(ctx, c, saved); err != nil {
			return err
		}
		core, err := typedcore.NewForConfig(c.RESTConfig(saved.Profile))
		if err != nil {
			return err
		}
		volumes, err := core.PersistentVolumes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return fmt.Errorf("looking for the node's volumes: %w", err)
		}
		if held := claimsPinnedTo(node.Name, volumes.Items); len(held) > 0 {
			return failure.GuestNodeDelete.Errorf("the data of these claims is on node %q, and would be lost with it: %s", node.Name, words.FirstOf(held, 5, ", ")).
				WithAdvice("Copy out what you need with `localkube cp`. Then delete those claims and their pods, and the node.")
		}
		plan, err := removal(ctx, c, saved, node, grace)
		if err != nil {
			return err
		}
		defer c.AnnounceOf(ctx, node.Node, disruption.Deleted)()
		c.Report.Step(progress.Deleting, "Deleting node %q", node.Name)
		return runOn(ctx, c, saved, timeout, plan)
	})
}

// claimsPinnedTo names the claims whose volumes no other node can use, unless those are being deleted.
func claimsPinnedTo(node string, volumes []corev1.PersistentVolume) (claims []string) {
	namesIt := func(r corev1.NodeSelectorRequirement) bool {
		return r.Operator == corev1.NodeSelectorOpIn && slices.Equal(r.Values, []string{node})
	}
	allowsOthers := func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(slices.Concat(term.MatchExpressions, term.MatchFields), namesIt)
	}
	for _, volume := range volumes {
		claim, affinity := volume.Spec.ClaimRef, volume.Spec.NodeAffinity
		bound := volume.Status.Phase == corev1.VolumeBound && claim != nil && volume.DeletionTimestamp == nil
		if bound && affinity != nil && affinity.Required != nil && !slices.ContainsFunc(affinity.Required.NodeSelectorTerms, allowsOthers) {
			claims = append(claims, fmt.Sprintf("%s/%s (volume %s)", claim.Namespace, claim.Name, volume.Name))
		}
	}
	return claims
}

func shutDownNode(node nodes.Node, grace time.Duration) Step {
	return Step{ID: "shut-down", Do: func(ctx context.Context, r *Run) error { return node.ShutDown(ctx, grace, r.Report) }}
}

// removal takes the node out of the profile after all else of it, so that it can be run again if it is cut short.
// With no grace, the node is not shut down in order.
func removal(ctx context.Context, c *handle.Cluster, saved *handle.Instance, node nodes.Node, grace time.Duration) (_ []Step, err error) {
	left := *saved.Profile
	left.Nodes = slices.DeleteFunc(slices.Clone(left.Nodes), func(other profile.Node) bool { return other.Name == node.Name })
	var survivor nodes.Node
	if node.IsControlPlane() {
		survivor, err = survivorOf(ctx, c, saved, node)
	}
	return slices.Concat(
		when(node.IsControlPlane(), expel(node, survivor)),
		when(grace > 0, shutDownNode(node, grace)),
		always(
			Step{ID: "power-off", Do: func(ctx context.Context, _ *Run) error {
				if err := node.ThawForKill(ctx); err != nil {
					return err
				}
				return node.PowerOff(ctx)
			}},
			Step{ID: "forget-node", Do: func(ctx context.Context, r *Run) error { return r.forget(ctx, node) }},
			Step{ID: "remove-node", Do: func(ctx context.Context, _ *Run) error { return node.Remove(ctx) }},
			Step{ID: "unlist-node", Do: func(_ context.Context, r *Run) error { return r.Home.Save(&left) }},
		),
		when(node.IsControlPlane(), tellMembers(&left), spreadDNS(&left)),
	), err
}

func (r *Run) forget(ctx context.Context, node nodes.Node) error {
	const doing = "taking the node out of Kubernetes"
	if node.IsControlPlane() {
		return r.untilDone(ctx, doing, func(ctx context.Context, api kubernetes.Interface) error {
			return forgetNode(ctx, api.CoreV1(), node.Name)
		})
	}
	core, err := typedcore.NewForConfig(r.RESTConfig(r.running.Profile))
	if err != nil {
		return err
	}
	if err := forgetNode(ctx, core, node.Name); err != nil {
		return fmt.Errorf("%s: %w", doing, err)
	}
	return nil
}

// forgetNode deletes the pods too. Kubernetes would keep them, and send them traffic, for a minute more.
func forgetNode(ctx context.Context, core typedcore.CoreV1Interface, name string) error {
	if err := core.Nodes().Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	onIt := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", name).String()}
	pods, err := core.Pods(metav1.NamespaceAll).List(ctx, onIt)
	if err != nil {
		return err
	}
	var errs []error
	for _, pod := range pods.Items {
		atOnce := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
		if err := core.Pods(pod.Namespace).Delete(ctx, pod.Name, atOnce); !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
