//go:build integration && soak

package integration

import (
	"testing"
	"time"
)

// TestSlowParkedCluster freezes a node for longer than the controller manager waits for a lease.
func TestSlowParkedCluster(t *testing.T) {
	c := newCluster(t, anyDriver())
	c.start(t)
	c.loadBusybox(t)
	c.run(t, "pause", "--node-wide").ok(t)
	time.Sleep(time.Minute)
	c.run(t, "unpause").ok(t)
	c.expectWorkingPods(t)
	equal(t, "events of a lost node", c.kubectl(t, "get", "events", "--all-namespaces", "--field-selector=reason=NodeNotReady", "--output=name"), "")
}
