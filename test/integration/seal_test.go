//go:build integration

package integration

import (
	"strings"
	"syscall"
	"testing"
)

// TestSeal nests a seal in the one that the tests run in, whose init is the seal program.
func TestSeal(t *testing.T) {
	const freezeAnOrphan = `
		echo $(ls /sys/class/net) $(ls /run)
		cd /sys/fs/cgroup/freezer 2>/dev/null || cd /sys/fs/cgroup
		mkdir frozen
		(sleep 9999 >/dev/null 2>&1 & echo $! >frozen/cgroup.procs)
		if [ -f frozen/freezer.state ]; then echo FROZEN >frozen/freezer.state; else echo 1 >frozen/cgroup.freeze; fi
		echo ready
	`
	seal := func(t *testing.T, script string) *process {
		args := []string{"/proc/1/exe", "sh", "-ec", freezeAnOrphan + script}
		if isCgroupV2() {
			// Only a cgroup with no other process can hand controllers down.
			args = append([]string{"sh", "-ec", `mkdir -p $0; echo $$ >$0/cgroup.procs; exec "$@"`, cgroupRoot + "/" + strings.ReplaceAll(t.Name(), "/", "-")}, args...)
		}
		return launch(t, command(t, args[0], args[1:]...))
	}
	expectNothingLeft := func(t *testing.T) {
		for _, cgroup := range cgroups() {
			if strings.Contains(cgroup, "/seal-") {
				t.Errorf("%s is left behind", cgroup)
			}
		}
	}

	t.Run("failure", func(t *testing.T) {
		ended := seal(t, "exit 3").wait().expect(t, 3, "ready")
		if seen := ended.stdout; strings.Contains(seen, "docker") || !strings.Contains(seen, "sealed") {
			t.Errorf("want a network and a /run of its own, but the command sees %s", seen)
		}
		expectNothingLeft(t)
	})
	t.Run("signal", func(t *testing.T) {
		running := seal(t, "exec sleep 9999")
		running.awaitOutput(t, "ready")
		check(t, syscall.Kill(running.pid, syscall.SIGTERM))
		running.wait().expect(t, 128+int(syscall.SIGTERM))
		expectNothingLeft(t)
	})
}
