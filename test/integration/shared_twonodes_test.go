//go:build integration

package integration

import "testing"

func TestNodes(t *testing.T) {
	c := borrow(t, twoNodes)
	c.run(t, "status").expect(t, 0, c.worker()+"\ntype: Worker\nhost: Running\nkubelet: Running\n")
	c.expectMembers(t, "", "-m02")
	boots := c.bootOf(t, c.name) + c.bootOf(t, c.worker())

	c.run(t, "node", "add").ok(t)
	added := c.nodeNames(t)[2]
	step(t, "pods on every pair of nodes reach each other", func(t *testing.T) {
		// No image is loaded here: the new node must have been given it.
		c.addPeers(t, c.nodeNames(t)...)
		c.expectTraffic(t)
	})
	step(t, "a LoadBalancer works wherever its pod is", func(t *testing.T) { c.expectLocalBalancer(t, c.worker()) })

	c.run(t, "node", "delete", c.name).expect(t, 14, "control plane")
	c.run(t, "node", "delete", added).ok(t)
	c.tryKubectl(t, "get", "pod", added).expect(t, 1, "NotFound")
	c.expectMembers(t, "", "-m02")
	equal(t, "the other nodes' boots", c.bootOf(t, c.name)+c.bootOf(t, c.worker()), boots)
}

func TestPolicies(t *testing.T) {
	c := borrow(t, twoNodes)
	c.expectPoliciesEnforced(t)
	c.emptyNamespace(t, "guarded")
	c.kubectl(t, "delete", "namespaces", "guarded", "caged", "late", "--wait=false")
}

func TestVolumes(t *testing.T) {
	c := borrow(t, twoNodes)
	c.expectSharedVolumes(t, c.worker())
}

func TestCopy(t *testing.T) {
	c := borrow(t, twoNodes)
	c.expectCopies(t, c.worker())
}
