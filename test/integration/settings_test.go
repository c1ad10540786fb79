//go:build integration

package integration

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"

	"github.com/localkube/localkube/pkg/profile"
)

const longestName = 59

// TestSettings gives one cluster every setting at once, looks for the effect
// of each, and then changes them.
func TestSettings(t *testing.T) {
	preferring(t, docker, func(t *testing.T, driver string) {
		internet := newOutside(t)
		c := newCluster(t, driver).sibling(t, strings.Repeat("n", longestName), driver)
		writeFile(t, filepath.Join(c.dir, "audit.yaml"), auditPolicy("secrets"))
		untouched := c.inventory(t)
		c.start(t, "--offline", "--cpus=2", "--memory=3g", "--subnet=172.29.7.0/24",
			"--extra-config=apiserver.service-cluster-ip-range=10.200.0.0/16", "--dns-domain=corp.test",
			"--apiserver-names=api.corp.test", "--apiserver-ips=203.0.113.7",
			"--feature-gates=ContextualLogging=false",
			"--extra-config=kubeadm.pod-network-cidr=10.201.0.0/16",
			"--extra-config=apiserver.service-node-port-range=20000-20000",
			"--extra-config=controller-manager.terminated-pod-gc-threshold=123",
			"--extra-config=scheduler.v=1",
			"--extra-config=apiserver.audit-policy-file=audit.yaml",
			"--extra-config=kubelet.node-labels=node-role.kubernetes.io/worker=,old=yes",
			"--extra-config=etcd.quota-backend-bytes=1073741824",
			"--extra-config=kubelet.max-pods=77",
			"--extra-config=kube-proxy.metricsBindAddress=127.0.0.1:10299")
		c.loadBusybox(t)
		c.expectWorkingPods(t)
		c.expectNoCrashes(t)
		data := c.leaveKeepsake(t)
		maxPods := func(t *testing.T) string {
			return c.kubectl(t, "get", "node", c.name, "--output=jsonpath={.status.capacity.pods}")
		}

		t.Run("the longest name", func(t *testing.T) {
			equal(t, "the node", c.kubectl(t, "get", "nodes", "--output=name"), "node/"+c.name)
			c.run(t, "start", "--profile="+c.name+"n").expect(t, 14, fmt.Sprint(longestName))
		})
		t.Run("offline", func(t *testing.T) { internet.expectCutOffFrom(t, c) })
		t.Run("limits", func(t *testing.T) {
			equal(t, "the node's limits", c.limits(t), limits{cpus: 2, memoryMiB: 3072})
		})
		t.Run("subnet", func(t *testing.T) {
			equal(t, "the address", c.run(t, "ip").ok(t), "172.29.7.2")
			contains(t, "the node's addresses", c.ssh(t, "ip -4 address show eth0"), "172.29.7.2/24")
		})
		t.Run("ranges and DNS domain", func(t *testing.T) {
			c.runPod(t, "nslookup -type=a kubernetes.default.svc.corp.test.; ip -4 address; cat /etc/resolv.conf; "+hostLookups).
				expect(t, 0, "Address: 10.200.0.1\n", "inet 10.201.0.", "search default.svc.corp.test", hostAnswers("172.29.7.1"))
			expectRangesStayInside(t, c)
		})
		t.Run("API server names", func(t *testing.T) {
			check(t, c.connectAs(t, "api.corp.test"))
			check(t, c.connectAs(t, "203.0.113.7"))
			if c.connectAs(t, "other.corp.test") == nil {
				t.Error("the certificate is good for a name that nobody asked for")
			}
		})
		t.Run("feature gates", func(t *testing.T) {
			off := regexp.MustCompile(`kubernetes_feature_enabled\{name="ContextualLogging".*\} 0`)
			for component, metrics := range map[string]string{
				"kube-apiserver": c.kubectl(t, "get", "--raw=/metrics"),
				"kubelet":        c.kubectl(t, "get", "--raw=/api/v1/nodes/"+c.name+"/proxy/metrics"),
				"kube-proxy":     c.ssh(t, "curl -sf http://127.0.0.1:10299/metrics"),
			} {
				if !off.MatchString(metrics) {
					t.Errorf("%s does not report the gate as off", component)
				}
			}
			for _, program := range []string{"kube-controller-manager", "kube-scheduler"} {
				contains(t, program, c.commandLine(t, program), "ContextualLogging=false")
			}
		})
		t.Run("extra config", func(t *testing.T) {
			equal(t, "the node's pod capacity", maxPods(t), "77")
			equal(t, "the labelled nodes", c.nodesLabelled(t, "node-role.kubernetes.io/worker,old=yes"), 1)
			c.expectAudited(t, "/var/log/kubernetes/audit/audit.log", "secrets")
			equal(t, "the only node port", c.kubectl(t, "create", "service", "nodeport", "only", "--tcp=80", "--output=jsonpath={.spec.ports[0].nodePort}"), "20000")
			for program, flag := range map[string]string{
				"kube-controller-manager": "--terminated-pod-gc-threshold=123",
				"kube-scheduler":          "--v=1",
				"etcd":                    "--quota-backend-bytes=1073741824",
			} {
				contains(t, program, c.commandLine(t, program), flag)
			}
		})

		t.Run("a fixed setting is refused with the cluster untouched", func(t *testing.T) {
			otherDriver := map[string]string{docker: native, native: docker}[driver]
			const olderVersion = "--kubernetes-version=v1.29.0"
			saved := filepath.Join(profile.Home(c.home).Dir(c.name), "config.json")
			before, apiServer := readFile(t, saved), c.processNamed(t, "kube-apiserver")
			for flag, code := range map[string]int{
				olderVersion:                               106,
				"--driver=" + otherDriver:                  81,
				"--service-cluster-ip-range=10.202.0.0/16": 81,
				"--dns-domain=other.test":                  81,
				"--cni=false":                              81,
			} {
				name, _, _ := strings.Cut(flag, "=")
				c.run(t, "start", flag, "--memory=4g").expect(t, code, name)
			}
			c.run(t, "start", "--extra-config=apiserver.audit-policy-file=/etc/audit/policy.yaml").expect(t, 14, "localkube cp")
			c.start(t, "--dry-run", "--memory=4g")
			c.start(t)
			equal(t, "the saved profile", readFile(t, saved), before)
			equal(t, "the API server's pid", c.processNamed(t, "kube-apiserver"), apiServer)
		})
		wantLimits, wantPods := limits{cpus: 2, memoryMiB: 3072}, "77"
		slowStep(t, "a changed setting is applied to a running cluster", func(t *testing.T) {
			wantLimits, wantPods = limits{memoryMiB: 2560}, "88"
			files := c.leaveOwnFiles(t)
			writeFile(t, filepath.Join(c.dir, "other.yaml"), auditPolicy("limitranges"))
			c.run(t, "cp", "other.yaml", "/etc/audit/policy.yaml").ok(t)
			c.start(t, "--offline=false", "--cpus=no-limit", "--memory=2560", "--apiserver-names=new.corp.test",
				"--extra-config=apiserver.audit-policy-file=/etc/audit/policy.yaml", "--extra-config=kubelet.node-labels=tier=a",
				"--extra-config=kubelet.max-pods=88", "--feature-gates=ContextualLogging=true", "--namespace=kube-system", "--embed-certs")
			equal(t, "the node's limits", c.limits(t), wantLimits)
			c.expectOwnFiles(t, files)
			equal(t, "the node's pod capacity", maxPods(t), wantPods)
			equal(t, "the nodes with only the new label", c.nodesLabelled(t, "tier=a,!old,!node-role.kubernetes.io/worker"), 1)
			c.expectAudited(t, "/var/log/kubernetes/audit/audit.log", "limitranges")
			check(t, c.connectAs(t, "new.corp.test"))
			contains(t, "kube-apiserver", c.commandLine(t, "kube-apiserver"), "ContextualLogging=true", "--service-node-port-range=20000-20000")
			contains(t, "the context's pods", c.kubectl(t, "get", "pods"), "etcd-")
			contains(t, "the kubeconfig", readFile(t, c.kubeconfig), "client-key-data")
			internet.expectReachedFrom(t, c)
		})
		step(t, "settings and data survive a restart", func(t *testing.T) {
			c.run(t, "stop").ok(t)
			c.expectState(t, stateStopped)
			c.start(t)
			data.expectWhole(t, c)
			equal(t, "the node's limits", c.limits(t), wantLimits)
			equal(t, "the node's pod capacity", maxPods(t), wantPods)
			equal(t, "the address", c.run(t, "ip").ok(t), "172.29.7.2")
			check(t, c.connectAs(t, "203.0.113.7"))
		})
		t.Run("delete leaves nothing", func(t *testing.T) {
			c.run(t, "delete").ok(t)
			c.expectNothingLeft(t, untouched)
		})
	})
}

// limits holds zero for "no limit".
type limits struct{ cpus, memoryMiB int64 }

// limits reads what the kernel enforces on the node.
func (c *cluster) limits(t testing.TB) limits {
	t.Helper()
	read := func(controller, file string) string {
		return strings.TrimSpace(readFile(t, filepath.Join(c.nodeCgroup(t, controller), file)))
	}
	var quota, period, memory string
	if isCgroupV2() {
		quota, period, _ = strings.Cut(read("cpu", "cpu.max"), " ")
		memory = read("memory", "memory.max")
	} else {
		quota, period = read("cpu", "cpu.cfs_quota_us"), read("cpu", "cpu.cfs_period_us")
		memory = read("memory", "memory.limit_in_bytes")
	}
	// No limit is spelled "max", -1, or a number near the largest.
	amount := func(text string) (n int64) {
		if _, err := fmt.Sscan(text, &n); err != nil || n < 0 || n > 1<<62 {
			return 0
		}
		return n
	}
	return limits{cpus: amount(quota) / amount(period), memoryMiB: amount(memory) >> 20}
}

// connectAs verifies the API server's certificate against another name.
func (c *cluster) connectAs(t testing.TB, serverName string) error {
	t.Helper()
	config := c.restConfig(t)
	config.ServerName = serverName
	client, err := kubernetes.NewForConfig(config)
	check(t, err)
	_, err = client.ServerVersion()
	return err
}

func (c *cluster) commandLine(t testing.TB, program string) string {
	t.Helper()
	return strings.ReplaceAll(readFile(t, fmt.Sprintf("/proc/%d/cmdline", c.processNamed(t, program))), "\x00", " ")
}

// takeRange routes a range elsewhere, as a VPN does, until the test ends.
func takeRange(t testing.TB, taken netip.Prefix) {
	t.Helper()
	host(t, "ip", "route", "add", "blackhole", taken.String())
	t.Cleanup(func() { host(t, "ip", "route", "delete", "blackhole", taken.String()) })
}
