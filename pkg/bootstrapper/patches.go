package bootstrapper

import (
	"fmt"

	"github.com/localkube/localkube/pkg/profile"
	"github.com/localkube/localkube/pkg/runner"
)

// kubeadm first probes a static pod after 10 s and then every 10 s, and until then it is not Ready.
const promptStartup = `spec:
  containers:
  - name: %s
    startupProbe: {initialDelaySeconds: 0, periodSeconds: 1, failureThreshold: 600}
`

// kubeadm probes readiness each second for good, which is much of an idle cluster's work. kubelet
// also probes at once when a container has started, so the longer period does not delay a start.
const calmReadiness = "    readinessProbe: {periodSeconds: 3}\n"

// CoreDNS goes straight to the API server on its own node. Through the
// Service it would start ahead of kube-proxy's rules, fail and back off.
const promptCoreDNS = `spec:
  replicas: 1
  template:
    spec:
      nodeSelector:
        kubernetes.io/hostname: %q
      tolerations:
      - {key: CriticalAddonsOnly, operator: Exists}
      - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      - {key: node.kubernetes.io/not-ready, operator: Exists}
      containers:
      - name: coredns
        env:
        - name: KUBERNETES_SERVICE_HOST
          valueFrom: {fieldRef: {fieldPath: status.hostIP}}
        - name: KUBERNETES_SERVICE_PORT
          value: "%d"
        readinessProbe: {periodSeconds: 1, failureThreshold: 10}
`

// patches returns our changes to what kubeadm makes. Each file is named for its target.
func patches(node profile.Node) []runner.File {
	patch := func(target, format string, args ...any) runner.File {
		return runner.File{Path: patchDir + "/" + target + "+strategic.yaml", Mode: 0o644, Data: fmt.Appendf(nil, format, args...)}
	}
	files := []runner.File{patch("corednsdeployment", promptCoreDNS, node.Name, node.Port)}
	for _, part := range []string{"etcd", "kube-apiserver", "kube-scheduler"} {
		files = append(files, patch(part, promptStartup+calmReadiness, part))
	}
	return append(files, patch("kube-controller-manager", promptStartup, "kube-controller-manager"))
}
