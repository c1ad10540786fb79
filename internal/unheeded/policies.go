package unheeded

import (
	"context"
	"regexp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Kubernetes has no way to ask whether policies are enforced, so the programs that do it are known by name.
var enforcers = regexp.MustCompile(`antrea|calico|canal|cilium|kindnet|kube-router|network-?polic|ovn|weave`)

func (w watcher) checkPolicies(ctx context.Context) (version string, err error) {
	policies, err := w.networking.NetworkPolicies("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	if len(policies.Items) == 0 {
		return policies.ResourceVersion, nil
	}
	daemons, err := w.apps.DaemonSets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	if !nothingEnforces(w.builtInNetwork, daemons.Items) {
		return policies.ResourceVersion, nil
	}
	const message = "This policy blocks nothing: the cluster's pod network does not enforce NetworkPolicy. " +
		"Make the cluster with --cni=kindnet, or with the manifest of Calico or Cilium as --cni=PATH or --cni=URL."
	for _, policy := range policies.Items {
		if err := w.warn(ctx, "NetworkPolicy", policy.ObjectMeta, "NotEnforced", message); err != nil {
			return "", err
		}
	}
	return policies.ResourceVersion, nil
}

// nothingEnforces gives a network that it does not know the benefit of the doubt.
func nothingEnforces(builtInNetwork bool, daemons []appsv1.DaemonSet) bool {
	var names []string
	for _, daemon := range daemons {
		names = append(names, daemon.Name)
		for _, container := range daemon.Spec.Template.Spec.Containers {
			names = append(names, container.Image)
		}
	}
	running := strings.Join(names, " ")
	return !enforcers.MatchString(running) && (builtInNetwork || strings.Contains(running, "flannel"))
}
