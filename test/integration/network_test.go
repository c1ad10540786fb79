//go:build integration && soak

package integration

import (
	"net/netip"
	"path/filepath"
	"strings"
	"testing"
)

// cniManifest is a network plugin in small: a DaemonSet that writes its node's
// CNI file, with a range that localkube would never choose.
const cniManifest = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: own-cni, namespace: kube-system}
spec:
  selector: {matchLabels: {app: own-cni}}
  template:
    metadata: {labels: {app: own-cni}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      volumes: [{name: conf, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}]
      containers:
      - name: install
        image: ` + busyboxImage + `
        imagePullPolicy: Never
        volumeMounts: [{name: conf, mountPath: /conf}]
        command: [sh, -ec, 'echo "$CONF" >/conf/new; mv /conf/new /conf/50-own.conflist; trap exit TERM; sleep 9999 & wait']
        env:
        - name: CONF
          value: |
            {"cniVersion": "0.4.0", "name": "own", "plugins": [{"type": "ptp",
              "ipam": {"type": "host-local", "subnet": "10.244.77.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
`

func TestSlowOwnCNI(t *testing.T) {
	c := newCluster(t, anyDriver())
	c.run(t, "start", "--cni=own cni.yaml").expect(t, 14, "own cni.yaml")
	// As a Windows editor saves it, and named relative to the working folder.
	writeFile(t, filepath.Join(c.dir, "own cni.yaml"), "\ufeff"+strings.ReplaceAll(cniManifest, "\n", "\r\n"))
	// The plugin's image can only be loaded into a running node.
	c.run(t, "start", "--cni=own cni.yaml", "--wait=apiserver").ok(t)
	c.loadBusybox(t)
	c.run(t, "wait", "--wait=all").ok(t)
	equal(t, "the CNI files", c.ssh(t, "ls /etc/cni/net.d"), "50-own.conflist")
	c.runPod(t, c.firstContactScript(t)+"; ip -4 address").expect(t, 0, "inet 10.244.77.")
}

func TestSlowSubnetAvoidsHostRoutes(t *testing.T) {
	preferring(t, docker, func(t *testing.T, driver string) {
		c := newCluster(t, driver)
		c.run(t, "start", "--wait=none").ok(t)
		usual := c.profile(t).Subnet
		c.run(t, "delete").ok(t)

		taken := netip.PrefixFrom(usual.Addr(), 18).Masked()
		takeRange(t, taken)
		c.run(t, "start", "--subnet="+taken.String()).expect(t, 71, taken.String())
		c.run(t, "start", "--wait=apiserver").ok(t)
		if address := netip.MustParseAddr(c.run(t, "ip").ok(t)); taken.Contains(address) {
			t.Errorf("the node is at %s, which the host routes elsewhere", address)
		}
	})
}
