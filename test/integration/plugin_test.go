//go:build integration

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

const genericDriver, genericPlugin = "machine:generic", "docker-machine-driver-generic"

func init() {
	driverRows[genericDriver] = func(t *testing.T, c *cluster) testHost {
		h := newSSHDHost(t)
		// As on Debian's cloud images, which have none.
		h.run(t, `mount --bind /dev/null "$(realpath "$(command -v iptables)")"; hash -r; ! sh -c 'command -v iptables'`)
		c.installPlugin(t, realPlugin(t))
		return h.row(t, c, genericFlags(h.key))
	}
}

func genericFlags(key string) []string {
	return []string{"--machine-opt=ip-address=" + sshdIP, "--machine-opt=generic-ssh-port=" + sshdPort, "--machine-opt=ssh-key=" + key}
}

func realPlugin(t testing.TB) string {
	t.Helper()
	if setting("PLUGIN") == "" {
		t.Fatal("LOCALKUBE_TEST_PLUGIN must name a build of ./test/" + genericPlugin)
	}
	return readFile(t, setting("PLUGIN"))
}

// installPlugin puts a program first on the user's PATH, under the generic plugin's name.
func (c *cluster) installPlugin(t testing.TB, program string) (path string) {
	t.Helper()
	path = filepath.Join(c.dir, "bin", genericPlugin)
	writeFile(t, path, program)
	check(t, os.Chmod(path, 0o755))
	c.env["PATH"] = filepath.Dir(path) + ":" + os.Getenv("PATH")
	return path
}

// TestPluginFailures needs no cluster: each start ends before a node is made.
func TestPluginFailures(t *testing.T) {
	h := newSSHDHost(t)
	c := newCluster(t, genericDriver)
	c.env["LOCALKUBE_NATIVE_ROOT"] = h.root
	start := func(key string, more ...string) []string {
		return append(append([]string{"start"}, genericFlags(key)...), more...)
	}
	expectProfiles := func(t *testing.T, want int) {
		t.Helper()
		equal(t, "the number of profiles", len(globs(t, c.home+"/profiles/*/config.json")), want)
	}

	step(t, "missing", func(t *testing.T) {
		c.run(t, start(h.key)...).expect(t, 65, "PROVIDER_MACHINE_NOT_FOUND", genericPlugin, "PATH")
		expectProfiles(t, 0)
	})
	step(t, "broken", func(t *testing.T) {
		c.installPlugin(t, "#!/bin/sh\necho 'cannot load libcloud.so' >&2\nexit 127\n")
		c.run(t, start(h.key)...).expect(t, 69, "PROVIDER_MACHINE_ERROR", "exit status 127", "cannot load libcloud.so")
		expectProfiles(t, 0)
	})
	plugin := c.installPlugin(t, realPlugin(t))
	step(t, "bad options", func(t *testing.T) {
		c.run(t, "start").expect(t, 14, "generic-ip-address")
		c.run(t, start(h.key, "--machine-opt=ssh-usr=root")...).expect(t, 14, "Did you mean ssh-user?")
		expectProfiles(t, 0)
	})

	// The plugin's Create copies the key, so it stays there for as long as nothing is written to this pipe.
	pipe := filepath.Join(c.dir, "slow-key")
	check(t, syscall.Mkfifo(pipe, 0o644))
	inCreate := func(t *testing.T) *process {
		starting := c.launch(t, start(pipe, "--alsologtostderr")...)
		starting.awaitOutput(t, "Importing SSH key")
		return starting
	}
	step(t, "Ctrl-C in Create", func(t *testing.T) {
		starting := inCreate(t)
		starting.signalGroup(syscall.SIGINT)
		contains(t, "the output", starting.wait().output(), "MK_INTERRUPTED", "may exist")
		equal(t, "the number of plugins left running", len(processesOf(plugin)), 0)
	})
	step(t, "killed in Create", func(t *testing.T) {
		starting := inCreate(t)
		for _, pid := range processesOf(plugin) {
			check(t, syscall.Kill(pid, syscall.SIGKILL))
		}
		starting.wait().expect(t, 69, "Removing what an earlier start made", "ended during Create", "killed", "may exist")
	})
	step(t, "never forgotten", func(t *testing.T) {
		check(t, os.Remove(plugin))
		c.run(t, "delete").expect(t, 65, genericPlugin)
		expectProfiles(t, 1)
		c.installPlugin(t, realPlugin(t))
		c.run(t, "delete").ok(t)
		expectProfiles(t, 0)
	})
	step(t, "a wrong port", func(t *testing.T) {
		c.run(t, start(h.key, "--machine-opt=ssh-port=2223")...).expect(t, 70, "IF_SSH_NO_RESPONSE", "connection refused")
		c.run(t, start(h.key)...).expect(t, 81, "made with another ssh-port")
		c.run(t, "delete").ok(t)
		expectProfiles(t, 0)
	})
	step(t, "an adopted host that is off", func(t *testing.T) {
		c.run(t, start(h.key, "--machine-opt=ssh-user="+visitor)...).expect(t, 67, "sudo")
		h.powerOff(t)
		host(t, "ip", "address", "flush", "dev", lanDevice) // with no route, a connection fails at once
		c.run(t, "delete").expect(t, 70, "IF_SSH_NO_RESPONSE", "--forget")
		expectProfiles(t, 1)
		c.run(t, "delete", "--forget").ok(t)
		expectProfiles(t, 0)
	})
}

func processesOf(program string) []int {
	return slices.DeleteFunc(processes(), func(pid int) bool {
		running, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		return running != program
	})
}
