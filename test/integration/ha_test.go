//go:build integration

package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/localkube/localkube/pkg/profile"
)

// TestThreeControlPlanesWithDualStack is the short form of the slow tests of both, which share a cluster to save its boots.
func TestThreeControlPlanesWithDualStack(t *testing.T) {
	newOutside(t).serveIPv6(t)
	c := newCluster(t, native)
	before := c.inventory(t)
	c.showWorkersOnFailure(t)
	c.start(t, "--ha", "--ip-family=dual", "--install-addons=false", "--addons=loadbalancer", "--images="+suite.busybox, familyPorts)
	c.expectMembers(t, "", "-m02", "-m03")
	c.expectClusterStatus(t, 201, "HAppy")
	c.expectVoters(t, c.name, c.nodeNames(t)...)

	c.serveFamilies(t)
	t.Run("traffic", func(t *testing.T) { c.expectFamilies(t, profile.IPv4, profile.IPv6) })
	t.Run("the outside", func(t *testing.T) {
		c.runPod(t, "timeout 30 wget -qO- 'http://["+outsideIPv6+"]'").expect(t, 0, outsideAnswer)
	})
	slowStep(t, "a policy", c.expectPolicyInEachFamily)

	writer := c.keepWriting(t)
	step(t, "the first control plane is killed", func(t *testing.T) {
		c.killMember(t, c.name)
		writer.awaitWrite(t)
		c.expectClusterStatus(t, 204, "Degraded")
		c.run(t, "node", "delete", "m02").expect(t, 80, "would lose its quorum")
	})
	slowStep(t, "it returns", func(t *testing.T) {
		c.run(t, "node", "start", c.name).ok(t)
		c.expectClusterStatus(t, 201, "HAppy")
	})
	writer.expectAllKept(t)

	t.Run("delete leaves nothing", func(t *testing.T) {
		c.run(t, "delete").ok(t)
		c.expectNothingLeft(t, before)
		equal(t, "what is left in IPv6", host(t, "sh", "-c", "{ ip6tables-save; nft list tables ip6; } | grep localkube || true"), "")
	})
}

// killMember ends every process of a node at once.
func (c *cluster) killMember(t testing.TB, name string) {
	t.Helper()
	node, err := c.profile(t).FindNode(name)
	check(t, err)
	kill(t, c.pidOf(t, node))
	if c.inEngine() {
		c.engine(t, "wait", node.Machine)
	}
}

// askEtcd has a node put a request to its own member, and passes the answer through jq.
func (c *cluster) askEtcd(t testing.TB, node, request, filter string) string {
	t.Helper()
	return c.onNode(t, node, "cd /etc/kubernetes/pki/etcd && curl -sSf --cacert ca.crt --cert peer.crt --key peer.key -d '{}' https://127.0.0.1:2379/v3/"+request+" | jq -r '"+filter+"'")
}

// expectVoters fails for a learner too.
func (c *cluster) expectVoters(t testing.TB, asked string, want ...string) {
	t.Helper()
	got := c.askEtcd(t, asked, "cluster/member/list", `[.members[] | .name + (if .isLearner then "?" else "" end)] | sort | join(" ")`)
	equal(t, "etcd's members", got, strings.Join(slices.Sorted(slices.Values(want)), " "))
}

// writer makes ConfigMaps through the kubeconfig, one after the other, and notes those that were acknowledged.
type writer struct {
	c   *cluster
	end func()

	mutex        sync.Mutex
	acknowledged []write
}

type write struct {
	name           string
	sent, answered time.Time
}

func (c *cluster) keepWriting(t testing.TB) *writer {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	configMaps := c.client(t).CoreV1().ConfigMaps(metav1.NamespaceDefault)
	var writing sync.WaitGroup
	w := &writer{c: c, end: func() { cancel(); writing.Wait() }}
	t.Cleanup(w.end)
	writing.Go(func() {
		for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
			// etcd drops a proposal that was on its way to a leader that fails, and says so only after 7 s.
			asking, cancel := context.WithTimeout(ctx, time.Second)
			sent := time.Now()
			made, err := configMaps.Create(asking, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "written-"}}, metav1.CreateOptions{})
			if cancel(); err == nil {
				w.mutex.Lock()
				w.acknowledged = append(w.acknowledged, write{made.Name, sent, time.Now()})
				w.mutex.Unlock()
			}
		}
	})
	w.awaitWrite(t)
	return w
}

// awaitWrite returns once a write that is sent from now on has been acknowledged, and how long that took.
func (w *writer) awaitWrite(t testing.TB) (took time.Duration) {
	t.Helper()
	began := time.Now()
	eventually(t, "a write to be acknowledged", func() error {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		i := slices.IndexFunc(w.acknowledged, func(one write) bool { return one.sent.After(began) })
		if i < 0 {
			return fmt.Errorf("%d were before", len(w.acknowledged))
		}
		took = w.acknowledged[i].answered.Sub(began)
		return nil
	})
	return took
}

func (w *writer) expectAllKept(t testing.TB) {
	t.Helper()
	w.awaitWrite(t)
	w.end()
	listed, err := w.c.client(t).CoreV1().ConfigMaps(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{})
	check(t, err)
	kept := map[string]bool{}
	for _, found := range listed.Items {
		kept[found.Name] = true
	}
	for _, one := range w.acknowledged {
		if !kept[one.name] {
			t.Errorf("%s was acknowledged at %s, and is gone", one.name, one.answered.Format(time.StampMilli))
		}
	}
	t.Logf("%d writes were acknowledged", len(w.acknowledged))
}
