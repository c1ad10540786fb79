//go:build integration

package integration

import (
	"crypto/rand"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// keepsake is data that must never be lost: an object, a file in a volume and
// a loaded image.
type keepsake struct {
	object *corev1.ConfigMap
	token  string
}

// volumePod runs a script with a folder of the node's /var at /data.
func volumePod(script string) *corev1.Pod {
	pod := busyboxPod(script)
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: "/var/keepsake", Type: new(corev1.HostPathDirectoryOrCreate)},
	}}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	return pod
}

func (c *cluster) leaveKeepsake(t testing.TB) keepsake {
	t.Helper()
	token := rand.Text()
	c.loadBusybox(t)
	object, err := c.client(t).CoreV1().ConfigMaps(metav1.NamespaceDefault).Create(t.Context(),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "keepsake"}, Data: map[string]string{"token": token}}, metav1.CreateOptions{})
	check(t, err)
	c.runToEnd(t, volumePod("echo "+token+" >/data/token")).ok(t)
	return keepsake{object, token}
}

// expectWhole also shows that the cluster works, as expectWorkingPods does, in the same pod.
func (k keepsake) expectWhole(t testing.TB, c *cluster) {
	t.Helper()
	object, err := c.client(t).CoreV1().ConfigMaps(k.object.Namespace).Get(t.Context(), k.object.Name, metav1.GetOptions{})
	check(t, err)
	equal(t, "the object's UID", object.UID, k.object.UID)
	equal(t, "the object's data", object.Data["token"], k.token)
	c.runToEnd(t, volumePod(c.firstContactScript(t)+"; cat /data/token")).expect(t, 0, k.token)
}
