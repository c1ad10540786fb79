//go:build integration && soak

package integration

import (
	"errors"
	"strings"
	"testing"
)

// TestSlowChangeBehindAWebhook changes a setting while a webhook guards what kubeadm must rewrite.
// The setting is one that makes the API server refuse kubeadm's own probes.
func TestSlowChangeBehindAWebhook(t *testing.T) {
	c := newCluster(t, anyDriver())
	c.start(t)
	c.apply(t, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
- name: guard.example.com
  sideEffects: None
  admissionReviewVersions: [v1]
  clientConfig: {url: "https://127.0.0.1:1"}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: ["*"]}]
`)
	starting := c.launch(t, "start", "--wait=all", "--extra-config=apiserver.anonymous-auth=false")
	starting.awaitOutput(t, "Starting the control plane")
	eventually(t, "pods to run, as a webhook's own would have to", func() error {
		if !strings.Contains(c.ssh(t, "crictl ps"), "coredns") {
			return errors.New("CoreDNS does not run")
		}
		return nil
	})
	c.kubectl(t, "delete", "validatingwebhookconfiguration", "guard")
	starting.wait().expect(t, 0)
}
