//go:build integration && soak

package integration

import (
	"os"
	"path/filepath"
	"testing"
)

// removeWorkerByHand takes a stopped worker and its data away behind localkube's back.
func (c *cluster) removeWorkerByHand(t testing.TB) {
	t.Helper()
	if c.driver == docker {
		c.docker(t, "container", "rm", c.name+"-m02")
		c.docker(t, "volume", "rm", c.name+"-m02")
		return
	}
	check(t, os.RemoveAll(filepath.Join(c.nativeRoot(), "nodes", c.profile(t).ID+"-1")))
}

func TestSlowWorkersConverge(t *testing.T) {
	forEachDriver(t, func(t *testing.T, driver string) {
		c := newCluster(t, driver)
		c.showWorkersOnFailure(t)
		c.start(t, "--install-addons=false")
		c.loadBusybox(t)
		mended := func(name string, damage func(t *testing.T), command ...string) {
			step(t, name, func(t *testing.T) {
				damage(t)
				t.Log(c.run(t, command...).expect(t, 0))
				c.run(t, "status").ok(t)
				c.expectMembers(t, "", "-m02")
				c.addPeers(t, c.nodeNames(t)...)
				c.expectTraffic(t)
			})
		}
		untouched := func(*testing.T) {}
		onWorker := func(script string) func(*testing.T) {
			return func(t *testing.T) {
				t.Helper()
				c.onNode(t, "m02", script)
			}
		}

		mended("a cluster grows", untouched, "start", "--nodes=2")
		mended("stopped", func(t *testing.T) {
			c.run(t, "node", "stop", "m02").ok(t)
			c.run(t, "status").expect(t, 7)
			c.run(t, "pause").ok(t)
			c.run(t, "unpause").ok(t)
			c.run(t, "logs", "--problems").ok(t)
		}, "node", "start", "m02")
		mended("paused", func(t *testing.T) {
			c.run(t, "pause", "--all-namespaces").ok(t)
			c.run(t, "node", "add").expect(t, 103, "paused")
		}, "start")
		mended("half joined", onWorker("rm /etc/kubernetes/pki/kubelet-joined /var/lib/localkube/running-config"), "start")
		mended("without credentials", onWorker("rm /etc/kubernetes/pki/kubelet-client.*; systemctl restart kubelet"), "start")
		mended("deleted from Kubernetes", func(t *testing.T) { c.kubectl(t, "delete", "node", c.name+"-m02") }, "start")
		mended("removed by hand", func(t *testing.T) {
			c.run(t, "node", "stop", "m02").ok(t)
			c.removeWorkerByHand(t)
		}, "start")
		mended("up while the control plane restarts", func(t *testing.T) { c.run(t, "node", "stop", c.name).ok(t) }, "start")
		mended("a new subnet and new settings", untouched, "start", "--subnet=192.168.201.0/24", "--extra-config=kubelet.max-pods=77")
		equal(t, "the worker's room for pods", c.kubectl(t, "get", "node", c.name+"-m02", "--output=jsonpath={.status.capacity.pods}"), "77")
	})
}
