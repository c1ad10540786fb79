package kverify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func (o *observer) probeSystemPods(ctx context.Context, asOf time.Time) error {
	noNetwork, err := o.awaitsCNI(ctx)
	if err != nil {
		return err
	}
	listed, err := o.systemPods.get(ctx, asOf)
	if err != nil {
		return err
	}
	pods, err := essentialPods(currentPods(listed.Items), o.Nodes, noNetwork, o.Profile.KubernetesConfig.Etcd.Given())
	if err != nil {
		return o.blameKubelet(err)
	}
	return o.confirmPods(ctx, asOf, pods)
}

// controlPlanePrograms are kubeadm's static pods. Each name is also that of the pod's
// manifest, container and "component" label.
func controlPlanePrograms() []string {
	return []string{"etcd", apiServerProgram, "kube-controller-manager", "kube-scheduler"}
}

// essentialPods picks out the pods that every cluster has, and fails if one is missing.
func essentialPods(pods []*corev1.Pod, nodes []Node, noNetwork, externalEtcd bool) ([]*corev1.Pod, error) {
	var essential []*corev1.Pod
	var missing []string
	need := func(what, label, value, node string) {
		before := len(essential)
		for _, pod := range pods {
			if pod.Labels[label] == value && (node == "" || pod.Spec.NodeName == node) {
				essential = append(essential, pod)
			}
		}
		if len(essential) == before {
			missing = append(missing, what)
		}
	}
	for _, node := range nodes {
		if node.ControlPlane {
			for _, program := range controlPlanePrograms() {
				if program != "etcd" || !externalEtcd {
					need(program+" on node "+node.Name, "component", program, node.Name)
				}
			}
		}
		need("kube-proxy on node "+node.Name, "k8s-app", "kube-proxy", node.Name)
	}
	if !noNetwork {
		need("CoreDNS", "k8s-app", "kube-dns", "")
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("kube-system has no pod for %s", strings.Join(missing, ", "))
	}
	return essential, nil
}

// currentPods leaves out pods that are over or on their way out.
func currentPods(pods []corev1.Pod) []*corev1.Pod {
	var current []*corev1.Pod
	for i := range pods {
		if pod := &pods[i]; pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			current = append(current, pod)
		}
	}
	return current
}

func podName(pod *corev1.Pod) string { return "pod " + pod.Namespace + "/" + pod.Name }

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

// podReady says what keeps a pod from being Ready.
func podReady(pod *corev1.Pod) error {
	notReady := func(why ...string) error {
		return fmt.Errorf("%s is not Ready: %s", podName(pod), strings.TrimRight(strings.Join(why, ": "), ": "))
	}
	if scheduled := podCondition(pod, corev1.PodScheduled); pod.Spec.NodeName == "" {
		return notReady("not scheduled", scheduled.Message)
	}
	for _, status := range pod.Status.InitContainerStatuses {
		if waiting := status.State.Waiting; waiting != nil && waiting.Reason != "PodInitializing" {
			return notReady(waiting.Reason, waiting.Message)
		}
	}
	for _, status := range pod.Status.ContainerStatuses {
		switch state := status.State; {
		case state.Waiting != nil:
			return notReady(state.Waiting.Reason, state.Waiting.Message)
		case state.Terminated != nil:
			return notReady(fmt.Sprintf("container %s exited with code %d", status.Name, state.Terminated.ExitCode), state.Terminated.Reason)
		case state.Running == nil || !status.Ready:
			return notReady("container " + status.Name + " has not passed its probes")
		}
	}
	if ready := podCondition(pod, corev1.PodReady); ready.Status != corev1.ConditionTrue || len(pod.Status.ContainerStatuses) == 0 {
		return notReady(string(pod.Status.Phase), ready.Message)
	}
	return nil
}
