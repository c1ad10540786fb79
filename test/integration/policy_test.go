//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"
)

// guardedServer answers on two ports of the control plane's pod network, and its policy lets friends reach one of them.
const guardedServer = `
apiVersion: v1
kind: Pod
metadata: {name: server, namespace: guarded, labels: {role: server}}
spec:
  nodeName: %s
  terminationGracePeriodSeconds: 0
  containers:
  - name: main
    image: ` + busyboxImage + `
    imagePullPolicy: Never
    ports: [{name: front, containerPort: 8080}]
    readinessProbe: {tcpSocket: {port: 8081}, periodSeconds: 1}
    command: [sh, -ec, 'mkdir /www; echo hello >/www/index.html; httpd -p 8080 -h /www; trap exit TERM; httpd -f -p 8081 -h /www & wait']
---
apiVersion: v1
kind: Service
metadata: {name: server, namespace: guarded}
spec:
  selector: {role: server}
  ports: [{name: front, port: 80, targetPort: 8080}, {name: back, port: 81, targetPort: 8081}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: friends-only, namespace: guarded}
spec:
  podSelector: {matchLabels: {role: server}}
  ingress:
  - from: [{namespaceSelector: {}, podSelector: {matchLabels: {friend: "true"}}}]
    ports: [{port: front}]
---
apiVersion: v1
kind: Namespace
metadata: {name: guarded}
`

// cagePolicy lets the pods of a namespace reach only DNS.
const cagePolicy = `
apiVersion: v1
kind: Namespace
metadata: {name: %[1]s}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: default, namespace: %[1]s}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: dns-only, namespace: %[1]s}
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress:
  - to: [{ipBlock: {cidr: 0.0.0.0/0, except: [192.0.2.0/24]}}]
    ports: [{protocol: UDP, port: 50, endPort: 55}]
`

// visitJob tries its connections at once and only once, from an init container.
const visitJob = `
---
apiVersion: batch/v1
kind: Job
metadata: {name: %[2]s, namespace: %[1]s}
spec:
  backoffLimit: 0
  template:
    metadata: {labels: {friend: "%[3]t"}}
    spec:
      nodeName: %[4]s
      restartPolicy: Never
      containers: [{name: main, image: %[5]s, imagePullPolicy: Never, command: ["true"]}]
      initContainers:
      - name: visit
        image: %[5]s
        imagePullPolicy: Never
        terminationMessagePolicy: FallbackToLogsOnError
        command:
        - sh
        - -ec
        - |
          open() { timeout 20 nc "$@" </dev/null || echo "$* is closed" >>/wrong; }
          closed() { timeout 2 nc "$@" </dev/null && echo "$* is open" >>/wrong || test $? = 143 || echo "$* fails at once" >>/wrong; }
          %[6]s & wait
          ! cat /wrong 2>/dev/null
`

type visit struct {
	namespace, name string
	friend          bool
	node            string
	// tries are such as "open HOST PORT" and "closed HOST PORT".
	tries []string
}

func (v visit) String() string {
	return fmt.Sprintf(visitJob, v.namespace, v.name, v.friend, v.node, busyboxImage, strings.Join(v.tries, " & "))
}

func (c *cluster) applyAndWait(t testing.TB, manifest string) result {
	t.Helper()
	return c.runWithInput(t, manifest, "apply", "--filename=-")
}

// serveGuarded returns the addresses of the server's pod and of its Service.
func (c *cluster) serveGuarded(t testing.TB, node string) (pod, service string) {
	t.Helper()
	c.applyAndWait(t, fmt.Sprintf(guardedServer, node)).ok(t)
	return c.kubectl(t, "get", "--namespace=guarded", "pod/server", "--output=jsonpath={.status.podIP}"),
		c.kubectl(t, "get", "--namespace=guarded", "service/server", "--output=jsonpath={.spec.clusterIP}")
}

func (c *cluster) expectNoPolicyRules(t testing.TB, node string) {
	t.Helper()
	eventually(t, node+" to be rid of the rules", func() error {
		return c.run(t, "ssh", "--node="+node, "--", `! nft list tables | grep localkube && ! pgrep -f 'policy-[s]ession'`).err()
	})
}

// expectPoliciesEnforced needs a worker and loadBusybox. It leaves no policy behind.
func (c *cluster) expectPoliciesEnforced(t *testing.T) {
	near, far := c.name, c.name+"-m02"
	c.expectNoPolicyRules(t, near)
	pod, service := c.serveGuarded(t, near)
	api := c.kubectl(t, "get", "service/kubernetes", "--output=jsonpath={.spec.clusterIP}") + " 443"
	ofFriend := []string{"open " + pod + " 8080", "open " + service + " 80", "closed " + pod + " 8081", "closed " + service + " 81"}
	ofStranger := []string{"closed " + pod + " 8080", "closed " + service + " 80", "open " + api}
	ofCaged := []string{"closed " + pod + " 8080", "closed " + api, "closed server.guarded 80"}

	c.applyAndWait(t, fmt.Sprintf(cagePolicy, "caged")+fmt.Sprint(
		visit{"default", "near-friend", true, near, ofFriend}, visit{"default", "far-friend", true, far, ofFriend},
		visit{"guarded", "near-stranger", false, near, ofStranger}, visit{"caged", "friend", true, near, ofCaged},
	)).ok(t)

	// With no companion, a pod that a new policy selects waits, and one that none can select runs.
	c.killCompanion(t)
	c.applyAndWait(t, fmt.Sprintf(cagePolicy, "late")).expect(t, 83, "not in force", "companion")
	c.apply(t, visit{"late", "friend", true, far, ofCaged}.String())
	c.applyAndWait(t, visit{"default", "far-stranger", false, far, ofStranger}.String()).ok(t)
	equal(t, "the pod under the new policy", c.kubectl(t, "get", "pods", "--namespace=late", "--output=jsonpath={.items[*].status.podIP}{.items[*].status.phase}"), "Pending")
	c.run(t, "start", "--wait=apiserver,dns").ok(t)
	c.applyAndWait(t, visit{"late", "friend", true, far, ofCaged}.String()).ok(t)

	slowStep(t, "a pod that already runs is closed with no companion", func(t *testing.T) { c.expectRunningPodClosed(t, far) })

	c.kubectl(t, "delete", "networkpolicies,jobs", "--all", "--all-namespaces")
	c.expectNoPolicyRules(t, near)
	c.expectNoPolicyRules(t, far)
}

// expectRunningPodClosed brings a pod under a policy that nobody compiles: first a new one, then an old one by a label.
func (c *cluster) expectRunningPodClosed(t *testing.T, node string) {
	bystander, _, _ := strings.Cut(strings.ReplaceAll(fmt.Sprintf(guardedServer, node), "guarded", "default"), "---")
	c.applyAndWait(t, bystander).ok(t)
	reach := "curl --silent --max-time 2 " + c.kubectl(t, "get", "pod/server", "--output=jsonpath={.status.podIP}") + ":8080"
	closed := func() error { return c.run(t, "ssh", "--", reach+"; test $? = 28").err() }

	c.killCompanion(t)
	c.applyAndWait(t, fmt.Sprintf(cagePolicy, "unseen")).expect(t, 83, "not in force", "companion")
	equal(t, "the page of a pod in another namespace", c.ssh(t, reach), "hello")
	// Even a policy that would let everything in closes it.
	c.apply(t, "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: all}, spec: {podSelector: {}, ingress: [{}]}}")
	eventually(t, "the running pod to be closed", closed)
	c.run(t, "start", "--wait=apiserver,dns").ok(t)
	equal(t, "its page once the policy is in force", c.ssh(t, reach), "hello")

	c.kubectl(t, "delete", "networkpolicy/all")
	c.applyAndWait(t, "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: secret}, spec: {podSelector: {matchLabels: {secret: kept}}}}").ok(t)
	c.killCompanion(t)
	equal(t, "the page of a pod that no policy selects", c.ssh(t, reach), "hello")
	c.kubectl(t, "label", "pod/server", "secret=kept")
	eventually(t, "the relabelled pod to be closed", closed)
	c.kubectl(t, "label", "pod/server", "secret-")
	eventually(t, "it to open with its old labels", func() error { return c.run(t, "ssh", "--", reach).err() })
	c.run(t, "start", "--wait=apiserver").ok(t)
	c.kubectl(t, "delete", "pod/server", "namespace/unseen")
}
