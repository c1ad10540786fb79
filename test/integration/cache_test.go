//go:build integration && soak

package integration

import (
	"os"
	"strings"
	"testing"
)

func TestSlowCache(t *testing.T) {
	preferring(t, docker, func(t *testing.T, driver string) {
		c := newCluster(t, driver)
		unpacks := func(started result) bool { return strings.Contains(started.output(), "Unpacking the control plane") }
		c.run(t, "cache", "prune").ok(t)
		equal(t, "the store after a prune", c.storeFolder(t), "")
		equal(t, "the first start unpacks", unpacks(c.run(t, "start", "--wait=none").expect(t, 0)), true)
		c.run(t, "delete").ok(t)

		programs := globs(t, c.storeFolder(t)+"/*/snapshots/*/fs/usr/local/bin/kube-apiserver")
		equal(t, "API servers in the store", len(programs), 1)
		check(t, os.Truncate(programs[0], 1000))
		equal(t, "a start unpacks in place of a damaged store", unpacks(c.run(t, "start", "--wait=none").expect(t, 0)), true)
		c.run(t, "delete").ok(t)

		equal(t, "a later start unpacks", unpacks(c.start(t, "--ephemeral")), false)
		contains(t, "etcd's flags", c.ssh(t, "pgrep -ax etcd"), "--unsafe-no-fsync=true")
		c.run(t, "cache", "prune").expect(t, 0, "which a node uses")
		c.loadBusybox(t)
		c.expectWorkingPods(t)
	})
}
