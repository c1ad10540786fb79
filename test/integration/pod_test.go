//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (c *cluster) loadBusybox(t testing.TB) {
	t.Helper()
	c.run(t, "image", "load", suite.busybox).ok(t)
}

// busyboxPod is a pod that runs a shell script once.
func busyboxPod(script string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "script-", Namespace: metav1.NamespaceDefault},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Containers: []corev1.Container{{
				Name: "main", Image: busyboxImage, ImagePullPolicy: corev1.PullNever,
				Command: []string{"sh", "-ec", script},
			}},
		},
	}
}

// runPod runs a script in a new pod, with no retry, and returns its exit code
// and log. It needs loadBusybox.
func (c *cluster) runPod(t testing.TB, script string) result {
	t.Helper()
	return c.runToEnd(t, busyboxPod(script))
}

func (c *cluster) runToEnd(t testing.TB, pod *corev1.Pod) result {
	t.Helper()
	pods := c.client(t).CoreV1().Pods(pod.Namespace)
	pod, err := pods.Create(t.Context(), pod, metav1.CreateOptions{})
	check(t, err)
	ended := result{args: pod.Spec.Containers[0].Command}
	eventually(t, "pod "+pod.Name+" to end", func() error {
		current, err := pods.Get(t.Context(), pod.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		statuses := current.Status.ContainerStatuses
		if len(statuses) == 0 || statuses[0].State.Terminated == nil {
			return fmt.Errorf("its status is %s", &current.Status)
		}
		ended.code = int(statuses[0].State.Terminated.ExitCode)
		return nil
	})
	log, err := pods.GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(t.Context())
	check(t, err)
	ended.stdout = string(log)
	check(t, pods.Delete(t.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
	return ended
}

// expectWorkingPods checks what a successful `start --wait=all` promises: a
// pod is accepted, and its first lookup and first Service connection succeed.
func (c *cluster) expectWorkingPods(t testing.TB) {
	t.Helper()
	c.runPod(t, c.firstContactScript(t)).ok(t)
}

func (c *cluster) firstContactScript(t testing.TB) string {
	t.Helper()
	service := "kubernetes.default.svc." + c.profile(t).KubernetesConfig.DNSDomain + "."
	return "nslookup -type=a " + service + "; timeout 20 nc " + service + " 443 </dev/null"
}

// expectNoCrashes fails if a container of the node has ended with an error
// since the node last booted.
func (c *cluster) expectNoCrashes(t testing.TB) {
	t.Helper()
	crashed := c.ssh(t, `
		booted=$(date --utc --date="$(systemctl show --property=UserspaceTimestamp --value)" +%Y-%m-%dT%H:%M:%S)
		crictl ps --all --quiet --state=exited | while read -r id; do
			crictl inspect "$id" 2>/dev/null | jq --raw-output --arg booted "$booted" '.status
				| select(.exitCode != 0 and .createdAt >= $booted and .labels["io.kubernetes.pod.namespace"] == "kube-system")
				| "\(.metadata.name) exited \(.exitCode) at \(.finishedAt): \(.reason) \(.message)"'
		done
		for unit in kubelet containerd; do
			restarts=$(systemctl show --property=NRestarts --value $unit)
			[ "$restarts" != 0 ] || continue
			echo "$unit was restarted $restarts times"
			journalctl --boot --unit=$unit --output=cat | grep --max-count=1 --before-context=3 'process exited'
		done`)
	if crashed != "" {
		t.Errorf("since the node booted: %s", strings.ReplaceAll(crashed, "\n", "; "))
	}
}
