//go:build integration && soak

package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TestSlowRewind looks a second time, long after each rewind, for what a controller has written back.
func TestSlowRewind(t *testing.T) {
	random := rand.New(rand.NewPCG(soakSeed(t), 1))
	forEachDriver(t, func(t *testing.T, driver string) {
		c := newCluster(t, driver)
		c.start(t, "--nodes=2")
		c.loadBusybox(t)
		r, watcher := c.saveRewindBase(t), c.followConfigMaps(t)
		step(t, "pods that have seen nothing go on", func(t *testing.T) {
			// The saved files are then copies, and newer than the snapshot, below a folder that the pods mount.
			c.makeChanges(t, random, writeVolumes)
			r.rewind(t)
			running := func() string {
				return c.kubectl(t, "get", "pods", "--all-namespaces", "--output=jsonpath={.items[*].status.containerStatuses[*].containerID}")
			}
			before := running()
			c.makeChanges(t, random, addPods)
			c.kubectl(t, "rollout", "status", "deployment/later")
			r.rewind(t)
			equal(t, "the containers", running(), before)
			r.expectSaved(t)
		})
		step(t, "a pod that wakes half way takes no reboot", func(t *testing.T) {
			c.makeChanges(t, random, writeVolumes)
			const waker = `until pgrep -x kubelet --runstates T; do sleep 0.01; done; sleep 0.15; pkill -STOP -xf "sleep 1d"; pkill -CONT -xf "sleep 1d"`
			for _, node := range c.nodeNames(t) {
				c.onNode(t, node, "systemd-run --collect sh -c '"+waker+"'")
			}
			r.rewind(t)
			r.expectSaved(t)
		})
		for chosen := range slices.Chunk(shuffledChanges(random), 5) {
			step(t, chosen[0].name+" and more", func(t *testing.T) {
				c.makeChanges(t, random, chosen...)
				r.rewind(t)
				r.expectSaved(t)
				time.Sleep(30 * time.Second)
				r.expectSaved(t)
				watcher.expectCurrent(t, c)
				c.expectWorkingPods(t)
			})
		}
		step(t, "a privileged pod that is gone takes a reboot", func(t *testing.T) {
			pod := busyboxPod("true")
			pod.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
			c.runToEnd(t, pod).ok(t)
			c.run(t, "snapshot", "restore", "base", "--wait=none").expect(t, 0, "a privileged pod has run")
		})
	})
}

// TestSlowRewindOfServices has the API server hear of the rewind only after its last write, as on a busy machine.
func TestSlowRewindOfServices(t *testing.T) {
	c := newCluster(t, anyDriver())
	c.start(t)
	c.loadBusybox(t)
	var services strings.Builder
	for number := range 30 {
		fmt.Fprintf(&services, "---\n{apiVersion: v1, kind: Service, metadata: {name: s%d, labels: {many: some}}, spec: {ports: [{port: 80}]}}\n", number)
	}
	c.apply(t, services.String())
	// The API server takes no younger address for a leak.
	aged := time.Now().Add(61 * time.Second)
	r := c.saveRewindBase(t)
	time.Sleep(time.Until(aged))
	const held = "pgrep -x kubelet --runstates T"
	const delayer = "until " + held + "; do sleep 0.01; done; pkill -STOP -x kube-apiserver; while " + held + "; do sleep 0.01; done; pkill -CONT -x kube-apiserver"
	for range 3 {
		c.kubectl(t, "delete", "services", "--selector=many", "--wait=false")
		c.kubectl(t, "delete", "customresourcedefinitions", "--all")
		c.ssh(t, "systemd-run --collect sh -c '"+delayer+"'")
		r.rewind(t)
		r.expectSaved(t)
	}
}

// TestSlowRewindByReboot covers what a reboot must do as a rewind does.
func TestSlowRewindByReboot(t *testing.T) {
	random := rand.New(rand.NewPCG(soakSeed(t), 2))
	c := newCluster(t, anyDriver())
	c.start(t)
	c.loadBusybox(t)
	r := c.saveRewindBase(t)
	expectForward := func(t *testing.T, args ...string) {
		t.Helper()
		before, err := c.client(t).CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{})
		check(t, err)
		c.run(t, args...).expect(t, 0, "Starting node")
		after, err := c.client(t).CoreV1().Namespaces().Get(t.Context(), "default", metav1.GetOptions{})
		check(t, err)
		if versionNumber(after.ResourceVersion) <= versionNumber(before.ResourceVersion) {
			t.Errorf("resource versions went from %s to %s", before.ResourceVersion, after.ResourceVersion)
		}
		_, err = c.client(t).CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{ResourceVersion: before.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact})
		if !apierrors.IsResourceExpired(err) {
			t.Errorf("a list at a version from before got %v", err)
		}
	}

	step(t, "a privileged pod takes a reboot", func(t *testing.T) {
		c.makeChanges(t, random, writeVolumes)
		c.ssh(t, "mkdir /opt/later")
		c.runWithInput(t, `{apiVersion: v1, kind: Pod, metadata: {name: admin}, spec: {hostNetwork: true, volumes: [{name: v, hostPath: {path: /opt/later}}],
  containers: [{name: main, image: `+busyboxImage+`, command: [sh, -c, 'echo later >/v/file; sleep 1d'],
    volumeMounts: [{name: v, mountPath: /v, subPath: part}], securityContext: {capabilities: {add: [NET_ADMIN]}}}]}}`, "apply", "-").ok(t)
		expectForward(t, "snapshot", "restore", "base")
		c.ssh(t, "rmdir /opt/later/part 2>/dev/null || true")
		r.expectSaved(t)
	})
	step(t, "the next restore is in place again", func(t *testing.T) {
		r.rewind(t)
		r.expectSaved(t)
	})
	step(t, "a volume among the node's own files is refused", func(t *testing.T) {
		c.apply(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: editor}, spec: {replicas: 0, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}},
  spec: {volumes: [{name: v, hostPath: {path: /usr/share}}], containers: [{name: main, image: none, volumeMounts: [{name: v, mountPath: /v}]}]}}}}`)
		refused := c.run(t, "snapshot", "save", "other")
		if refused.code == 0 {
			t.Fatalf("it was saved: %s", refused)
		}
		contains(t, "the refusal", refused.output(), "deployments/default/editor", "/usr/share", "readOnly")
	})
	step(t, "a reset of a paused cluster clears every volume, and nothing else", func(t *testing.T) {
		c.ssh(t, "echo mine >/opt/tool")
		c.kubectl(t, "delete", "deployment", "server", "--namespace=app")
		before := c.kubectl(t, "get", "--raw=/api/v1/namespaces?limit=1")
		c.run(t, "pause").ok(t)
		c.run(t, "reset").expect(t, 0, "Starting node")
		equal(t, "the files", c.ssh(t, "ls -d /{opt/app,etc,tmp}/rewound /opt/tool 2>/dev/null || true"), "/opt/tool")
		_, version, _ := strings.Cut(before, `"resourceVersion":"`)
		version, _, _ = strings.Cut(version, `"`)
		if now := c.kubectl(t, "get", "namespace", "default", "--output=jsonpath={.metadata.resourceVersion}"); versionNumber(now) <= versionNumber(version) {
			t.Errorf("resource versions went from %s to %s", version, now)
		}
	})
	step(t, "a reset mends a damaged etcd", func(t *testing.T) {
		c.ssh(t, `for file in /var/lib/etcd/member/snap/db /var/lib/etcd/member/wal/*.wal; do echo damaged >$file.new; mv $file.new $file; done
			crictl stop --timeout 0 $(crictl ps --quiet --name '^etcd$')`)
		c.run(t, "reset").expect(t, 0, "Starting node")
		c.expectWorkingPods(t)
	})
}

// TestSoakRewind shares the rounds out among the drivers. The killed ones come last, as their reboots would hide any growth.
func TestSoakRewind(t *testing.T) {
	random := rand.New(rand.NewPCG(soakSeed(t), 3))
	rounds := (soakRounds(t, 200) + len(suite.drivers) - 1) / len(suite.drivers)
	kills := (rounds*15 + 99) / 100
	forEachDriver(t, func(t *testing.T, driver string) {
		c := newCluster(t, driver)
		c.start(t)
		c.loadBusybox(t)
		r, watcher := c.saveRewindBase(t), c.followConfigMaps(t)
		var costs []rewindCost
		for round := range rounds - kills {
			step(t, strconv.Itoa(round+1), func(t *testing.T) {
				// Every fifth round is the same, so that they can be compared.
				gauge, chosen := round%5 == 4, shuffledChanges(random)[:1+random.IntN(3)]
				if gauge {
					chosen = []change{writeVolumes}
				}
				c.makeChanges(t, random, chosen...)
				took := r.rewind(t).took
				r.expectSaved(t)
				if gauge {
					costs = append(costs, c.rewindCost(t, took))
					t.Log("processes and their MB:", c.ssh(t, memoryByProgram))
					c.expectWorkingPods(t)
					watcher.expectCurrent(t, c)
				}
			})
		}
		step(t, "nothing grows", func(t *testing.T) { expectNoGrowth(t, costs) })
		lasts := r.rewind(t).took
		for round := range kills {
			step(t, "killed "+strconv.Itoa(round+1), func(t *testing.T) { r.killedRound(t, random, lasts) })
		}
	})
}

func (r rewindable) killedRound(t *testing.T, random *rand.Rand, lasts time.Duration) {
	r.makeChanges(t, random, writeVolumes, addPods)
	r.kubectl(t, "rollout", "status", "deployment/later")
	r.kubectl(t, "patch", "configmap", "mark", "--namespace=app", `--patch={"data":{"word":"later"}}`)
	r.run(t, "wait", "--wait=all").ok(t)
	before := r.state(t)
	restore := r.launch(t, "snapshot", "restore", "base")
	// Most of a restore is its wait, so the early moments get more than their share.
	time.Sleep(time.Duration(random.Float64() * random.Float64() * float64(lasts)))
	if random.IntN(2) == 0 {
		restore.signalGroup(syscall.SIGKILL)
	} else {
		_ = syscall.Kill(restore.pid, syscall.SIGKILL) // It may have just ended.
	}
	restore.wait()
	status := r.run(t, "status")
	started := r.start(t, "--wait=all")
	if strings.Contains(started.output(), "cut short") && (status.code == 0 || !strings.Contains(status.output(), "half way")) {
		t.Errorf("the restore had yet to be finished after %s", status)
	}
	word := r.kubectl(t, "get", "configmap", "mark", "--namespace=app", "--output=jsonpath={.data.word}")
	t.Logf("the state is %q; start finished the restore: %t", word, strings.Contains(started.output(), "cut short"))
	if word == "later" {
		r.state(t).expectSame(t, before)
		r.rewind(t)
	}
	r.expectSaved(t)
}

// memoryByProgram tells which program has grown.
const memoryByProgram = `cat /proc/[0-9]*/status 2>/dev/null | awk '/^Name:/ {name = $2} /^RssAnon:/ {n[name]++; kB[name] += $2}
	END {for (name in n) if (kB[name] > 2048) printf "%s %d %d, ", name, n[name], kB[name] / 1024}'`

// rewindCost is what one rewind took, and what the node holds after it.
type rewindCost struct{ milliseconds, memoryMB, diskMB, entries int }

func (c *cluster) rewindCost(t testing.TB, took time.Duration) rewindCost {
	t.Helper()
	cost := rewindCost{milliseconds: int(took.Milliseconds())}
	// etcd's files and the journal have bounds of their own, which a few hundred rounds do not reach.
	_, err := fmt.Sscan(c.ssh(t, `
		echo $((($(sed -n 's/^RssAnon:\s*\([0-9]*\).*/\1+/p' /proc/[0-9]*/status 2>/dev/null | tr -d '\n')0) / 1024))
		du -sxm --exclude=etcd --exclude=journal /var 2>/dev/null | cut -f 1
		ls -d /run/containerd/s/* /var/lib/kubelet/pods/* /var/log/pods/* /run/netns/* /run/containerd/*task/k8s.io/* /sys/class/net/* /run/localkube/ipam/*/* | wc -l`),
		&cost.memoryMB, &cost.diskMB, &cost.entries)
	check(t, err)
	return cost
}

// expectNoGrowth compares the medians of the second quarter and the last. In the first, caches fill.
func expectNoGrowth(t testing.TB, costs []rewindCost) {
	t.Logf("milliseconds, MB of memory, MB of disk and entries: %v", costs)
	quarter := len(costs) / 4
	if quarter == 0 {
		t.Log("these are too few rounds to tell growth by")
		return
	}
	for _, bound := range []struct {
		what  string
		of    func(rewindCost) int
		slack int
	}{
		{"the time in ms", func(c rewindCost) int { return c.milliseconds }, 1000},
		{"the memory in MB", func(c rewindCost) int { return c.memoryMB }, 0},
		{"the disk in MB", func(c rewindCost) int { return c.diskMB }, 0},
		{"the number of folders, tasks and devices", func(c rewindCost) int { return c.entries }, 0},
	} {
		median := func(of []rewindCost) int {
			return bound.of(slices.SortedFunc(slices.Values(of), func(a, b rewindCost) int { return bound.of(a) - bound.of(b) })[len(of)/2])
		}
		if early, late := median(costs[quarter:2*quarter]), median(costs[len(costs)-quarter:]); late > early+early/5+bound.slack {
			t.Errorf("%s grew from %d to %d", bound.what, early, late)
		}
	}
}
