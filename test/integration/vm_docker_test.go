//go:build integration && vm

package integration

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/docker/machine/libmachine/drivers"
)

// TestVMDocker runs TestInGuest in a VM that is set up as most users' machines are:
// systemd, cgroup v2, swap, and Docker for an ordinary user.
func TestVMDocker(t *testing.T) {
	g := newGuest(t, filepath.Join(t.TempDir(), "vm"))
	g.settings.Offline = true
	inGuest := func(t *testing.T, pattern string) string {
		t.Helper()
		output, err := g.stream(t, nil, fmt.Sprintf(`cd /opt
			export LOCALKUBE_TEST_DISPOSABLE_HOST=true LOCALKUBE_TEST_DRIVERS=docker LOCALKUBE_TEST_USER=alice
			export LOCALKUBE_TEST_DOCKER_HOST=unix:///var/run/docker.sock LOCALKUBE_TEST_BINARY=/opt/localkube
			export LOCALKUBE_TEST_BASE_IMAGE=/opt/node.tar LOCALKUBE_TEST_WAIT_TIMEOUT=%s
			./integration.test -test.v -test.run '%s'`, waitTimeout(), pattern))
		check(t, err)
		return output
	}

	step(t, "set-up", func(t *testing.T) {
		archive := setting("BASE_IMAGE")
		if archive == "" {
			c := newCluster(t, docker)
			archive = filepath.Join(c.dir, "node.tar")
			c.run(t, "node-image", "export", archive, setting("KUBERNETES_VERSION")).ok(t)
			defer os.Remove(archive)
		}
		tests, err := os.Executable()
		check(t, err)
		g.do(t, drivers.Driver.Create)
		g.connect(t)
		// The tests write resolv.conf, which systemd-resolved would take back.
		g.run(t, `fallocate --length 1G /swap; chmod 600 /swap; mkswap --quiet /swap; swapon /swap
			rm /etc/resolv.conf; echo nameserver 127.0.0.53 >/etc/resolv.conf
			useradd --create-home --groups docker alice
			systemctl start docker.service`)
		g.send(t, suite.binary, "/opt/localkube")
		g.send(t, tests, "/opt/integration.test")
		g.send(t, archive, "/opt/node.tar")
		contains(t, "the guest's output", inGuest(t, "^TestInGuest$/^host$"), "--- PASS: TestInGuest/host")
	})
	step(t, "cluster", func(t *testing.T) {
		contains(t, "the guest's output", inGuest(t, "^TestInGuest$"), "--- PASS: TestInGuest/cluster/delete")
	})
}

// TestInGuest is for TestVMDocker to run. All its cases share one boot, because each takes minutes there.
func TestInGuest(t *testing.T) {
	internet, c := newOutside(t), newCluster(t, docker)
	step(t, "host", func(t *testing.T) {
		equal(t, "Docker's cgroups", c.docker(t, "info", "--format={{.CgroupDriver}} v{{.CgroupVersion}}"), "systemd v2")
		equal(t, "the swap in use", host(t, "swapon", "--show=NAME", "--noheadings"), "/swap")
		equal(t, "the user's groups", launch(t, c.command(t, "id", "--groups", "--name")).wait().ok(t), "alice docker")
		c.docker(t, "load", "--input="+suite.busybox)
		equal(t, "a container's cgroup", c.docker(t, "run", "--rm", "--privileged", busyboxImage, "cat", "/proc/self/cgroup"), "0::/")
		c.run(t, "status").expect(t, 85)
	})
	before := c.inventory(t)
	t.Run("cluster", func(t *testing.T) {
		step(t, "start", func(t *testing.T) {
			c.launch(t, "start", "--wait=all", "--offline").follow(t).expect(t, 0)
		})
		t.Run("workload", func(t *testing.T) {
			c.loadBusybox(t)
			c.testWeb(t)
			internet.expectCutOffFrom(t, c)
		})
		t.Run("status", func(t *testing.T) {
			c.expectState(t, stateRunning)
			c.expectClusterStatus(t, 200, "OK")
		})
		t.Run("pause", func(t *testing.T) {
			t.Log(c.run(t, "pause").expect(t, 0))
			c.expectState(t, statePaused)
			c.expectFrozen(t, map[string]bool{"kube-apiserver": true, "etcd": true, "containerd": false})
			t.Log(c.run(t, "unpause").expect(t, 0))
			c.expectFrozen(t, map[string]bool{"kube-apiserver": false, "etcd": false, "containerd": false})
			c.expectState(t, stateRunning)
		})
		if t.Failed() {
			t.Log(c.run(t, "logs", "--length=30"))
		}
		t.Run("delete", func(t *testing.T) {
			c.expectVisible(t, before)
			t.Log(c.run(t, "delete").expect(t, 0))
			c.expectNothingLeft(t, before)
		})
	})
}

// follow is wait for a slow command: it logs the output as it comes.
func (p *process) follow(t testing.TB) result {
	shown := map[*syncBuffer]string{&p.stdout: "", &p.stderr: ""}
	for ended := false; !ended; {
		select {
		case <-p.done:
			ended = true
		case <-time.After(time.Second):
		}
		for stream, old := range shown {
			shown[stream] = stream.String()
			_, _ = io.WriteString(t.Output(), strings.TrimPrefix(shown[stream], old))
		}
	}
	return p.result
}
