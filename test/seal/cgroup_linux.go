package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroup is one group in one mounted hierarchy.
type cgroup struct {
	mountPoint string
	// controllers is the v1 mount option, such as "cpu,cpuacct"; empty on v2.
	controllers string
	dir         string
}

func ownCgroups() ([]cgroup, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, err
	}
	groups := locateCgroups(string(membership), string(mounts))
	if len(groups) == 0 {
		return nil, errors.New("no cgroup hierarchy is mounted under " + cgroupRoot)
	}
	return groups, nil
}

// locateCgroups finds the folder of each line of /proc/PID/cgroup. A hierarchy
// that is not mounted is left out.
func locateCgroups(membership, mountinfo string) []cgroup {
	var groups []cgroup
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			continue
		}
		if group, ok := locateCgroup(fields[1], fields[2], mountinfo); ok {
			groups = append(groups, group)
		}
	}
	return groups
}

func locateCgroup(controllers, path, mountinfo string) (cgroup, bool) {
	firstController, _, _ := strings.Cut(controllers, ",")
	for line := range strings.Lines(mountinfo) {
		left, right, _ := strings.Cut(line, " - ")
		mount, super := strings.Fields(left), strings.Fields(right)
		if len(mount) < 5 || len(super) < 3 || !strings.HasPrefix(mount[4], cgroupRoot) {
			continue
		}
		isV2 := super[0] == "cgroup2" && controllers == ""
		isV1 := super[0] == "cgroup" && slices.Contains(strings.Split(super[2], ","), firstController)
		below, err := filepath.Rel(mount[3], path)
		if (isV1 || isV2) && err == nil && filepath.IsLocal(below) {
			return cgroup{mountPoint: mount[4], controllers: controllers, dir: filepath.Join(mount[4], below)}, true
		}
	}
	return cgroup{}, false
}

func isPureV2(groups []cgroup) bool {
	return len(groups) == 1 && groups[0].mountPoint == cgroupRoot
}

func (c cgroup) child(name string) cgroup {
	c.dir = filepath.Join(c.dir, name)
	return c
}

func (c cgroup) read(file string) ([]string, error) {
	data, err := os.ReadFile(filepath.Join(c.dir, file))
	return strings.Fields(string(data)), err
}

func (c cgroup) write(file, value string) error {
	f, err := os.OpenFile(filepath.Join(c.dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}

func (c cgroup) add(pid int) error {
	return c.write("cgroup.procs", strconv.Itoa(pid))
}

// enableControllers hands every v2 controller down to the group's children.
// The kernel refuses that while the group itself holds a process.
func (c cgroup) enableControllers() error {
	controllers, err := c.read("cgroup.controllers")
	if err != nil || len(controllers) == 0 {
		return err
	}
	return c.write("cgroup.subtree_control", "+"+strings.Join(controllers, " +"))
}

// vacate moves this process into a leaf, so that c can enable its controllers.
func (c cgroup) vacate(leafName string) error {
	leaf := c.child(leafName)
	if err := os.MkdirAll(leaf.dir, 0o755); err != nil {
		return err
	}
	if err := leaf.add(os.Getpid()); err != nil {
		return err
	}
	return c.enableControllers()
}

// delegateControllers makes sure that a child of our v2 group gets
// controllers. If the group is shared, as a login session's is, seal starts
// over in a systemd scope of its own.
func delegateControllers(groups []cgroup) error {
	if !isPureV2(groups) {
		return nil
	}
	own := groups[0]
	if _, err := own.read("cgroup.type"); errors.Is(err, fs.ErrNotExist) {
		// Only the machine's root group lacks that file, and it may hold processes.
		return own.enableControllers()
	}
	members, err := own.read("cgroup.procs")
	if err != nil {
		return err
	}
	if len(members) == 1 {
		return own.vacate("supervisor")
	}
	systemdRun, err := exec.LookPath("systemd-run")
	if _, statErr := os.Stat("/run/systemd/system"); err != nil || statErr != nil {
		return fmt.Errorf("%s holds other processes, so cgroup v2 gives its children no controllers; run seal in a cgroup of its own", own.dir)
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	args := append([]string{"systemd-run", "--quiet", "--scope", "--collect", "--property=Delegate=yes", "--", program}, os.Args[1:]...)
	return unix.Exec(systemdRun, args, os.Environ())
}

// makeChildren returns the groups it made, also with an error.
func makeChildren(parents []cgroup) ([]cgroup, error) {
	name := "seal-" + strings.ToLower(rand.Text()[:8])
	var made []cgroup
	for _, parent := range parents {
		child := parent.child(name)
		if err := os.Mkdir(child.dir, 0o755); err != nil {
			return made, err
		}
		made = append(made, child)
		// A new group weighs as much as one process, which starves a cluster beside a
		// compiler. This is eight; only the cpu hierarchy has either file.
		_ = child.write("cpu.shares", "8192")
		_ = child.write("cpu.weight", "800")
		if !slices.Contains(strings.Split(parent.controllers, ","), "cpuset") {
			continue
		}
		// A new v1 cpuset accepts no process until it has CPUs and memory nodes.
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			value, err := parent.read(file)
			if err != nil {
				return made, err
			}
			if err := child.write(file, strings.Join(value, "")); err != nil {
				return made, err
			}
		}
	}
	return made, nil
}

// subtree lists the group and those below it, parents first.
func (c cgroup) subtree() []cgroup {
	var groups []cgroup
	// Groups vanish during the walk, so errors mean nothing here.
	_ = filepath.WalkDir(c.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			c.dir = path
			groups = append(groups, c)
		}
		return nil
	})
	return groups
}

// thaw lets frozen processes die: on cgroup v1 they ignore even SIGKILL.
func thaw(groups []cgroup) {
	for _, top := range groups {
		for _, group := range top.subtree() {
			// At most one of these files exists in any hierarchy.
			_ = group.write("freezer.state", "THAWED")
			_ = group.write("cgroup.freeze", "0")
		}
	}
}

// destroy kills everything in the groups and removes them, deepest first.
func destroy(ctx context.Context, groups []cgroup) error {
	for {
		thaw(groups)
		var busy error
		for _, top := range groups {
			for _, group := range slices.Backward(top.subtree()) {
				group.killMembers()
				if err := os.Remove(group.dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
					busy = err
				}
			}
		}
		if busy == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("cgroups are left behind: %w", busy)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (c cgroup) killMembers() {
	members, _ := c.read("cgroup.procs")
	for _, member := range members {
		// v2 lists a process of another PID namespace as 0, which kill reads as our process group.
		if pid, err := strconv.Atoi(member); err == nil && pid > 0 {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
}
