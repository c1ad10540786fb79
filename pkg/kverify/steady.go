package kverify

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// shortLife is how long a container runs before its age alone clears it of being in a crash loop.
const shortLife = 10 * time.Second

var unsteadyHint = hint{
	"a container has only just started, or keeps exiting",
	"Read its part of `localkube logs`. On a slow machine, raise --wait-timeout.",
}

// steady fails for a pod that may be Ready only because it is between two crashes. A container
// with no probe is Ready from the moment that it starts, so a young one needs other evidence.
func (s *snapshot) steady(pod *corev1.Pod) error {
	for _, status := range pod.Status.ContainerStatuses {
		if status.State.Running == nil || hasProbe(pod, status.Name) {
			continue
		}
		age := s.now.Sub(status.State.Running.StartedAt.Time)
		switch death := status.LastTerminationState.Terminated; {
		case age >= shortLife || age < 0: // the node's clock was set back
		case s.crashedEarly(death) && age < lifetime(death)+2*time.Second: // the times are in whole seconds
			return unsteadyHint.fault("%s is not running steadily: container %s exited with code %d, after %d restarts",
				podName(pod), status.Name, death.ExitCode, status.RestartCount)
		case status.Name == "kube-proxy" && !s.proxyListens:
			// It opens its ports once it has accepted its configuration and the kernel, which is where it fails.
			return unsteadyHint.fault("%s has not opened its health port yet", podName(pod))
		}
	}
	return nil
}

func hasProbe(pod *corev1.Pod, container string) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return c.Name == container && (c.ReadinessProbe != nil || c.StartupProbe != nil)
	})
}

// crashedEarly leaves out the deaths of a stop or a restart of the node, which every container has.
func (s *snapshot) crashedEarly(death *corev1.ContainerStateTerminated) bool {
	return death != nil && death.ExitCode != 0 && lifetime(death) < shortLife && diedSince(death, s.units["containerd"].started)
}

func lifetime(death *corev1.ContainerStateTerminated) time.Duration {
	return death.FinishedAt.Sub(death.StartedAt.Time)
}

// diedSince is false for an unknown status, with which every container ends when its node is killed.
func diedSince(death *corev1.ContainerStateTerminated, booted time.Time) bool {
	return !death.FinishedAt.Time.Before(booted) && !strings.HasSuffix(death.Reason, "Unknown")
}
