package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// linkFD is the socket to the supervisor.
	linkFD = 3
	// marker is how a program tells that it runs sealed.
	marker     = "/run/sealed"
	resolvConf = "/etc/resolv.conf"

	pseudoFSFlags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
)

// prepare furnishes the new namespaces and becomes their init.
func prepare(command []string) error {
	if os.Getpid() != 1 {
		return errors.New(stagePrepare + " is an inner stage and runs only in namespaces that seal made")
	}
	link := os.NewFile(linkFD, "link")
	defer link.Close()
	if _, err := io.ReadFull(link, make([]byte, 1)); err != nil {
		return fmt.Errorf("wait to be placed in cgroups: %w", err)
	}
	groups, err := ownCgroups()
	if err != nil {
		return err
	}

	// unshare moves one thread only; exec then makes that thread the process.
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return fmt.Errorf("make a cgroup namespace: %w", err)
	}
	if err := mountAll(groups); err != nil {
		return err
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("bring loopback up: %w", err)
	}
	if err := os.WriteFile(marker, nil, 0o644); err != nil {
		return err
	}
	return unix.Exec(self, append([]string{stageInit}, command...), os.Environ())
}

func mountAll(groups []cgroup) error {
	// Where /etc/resolv.conf leads must be read while the machine's /run shows.
	resolvTarget, err := filepath.EvalSymlinks(resolvConf)
	if err != nil {
		return err
	}
	aliases := cgroupAliases()

	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	// Detached, not just covered: runc and dockerd take the first cgroup mount
	// that mountinfo lists.
	for _, dir := range []string{"/sys", "/proc"} {
		if err := unix.Unmount(dir, unix.MNT_DETACH); err != nil {
			return fmt.Errorf("unmount %s: %w", dir, err)
		}
	}
	if err := errors.Join(
		mount("proc", "/proc", "proc", pseudoFSFlags, ""),
		mount("sysfs", "/sys", "sysfs", pseudoFSFlags, ""),
		mount("tmpfs", "/run", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"),
	); err != nil {
		return err
	}
	if err := errors.Join(
		os.Mkdir("/run/lock", 0o755),
		mountCgroups(groups, aliases),
		replaceResolvConf(resolvTarget),
	); err != nil {
		return err
	}
	// Shared again, though with nothing outside, as it is under systemd.
	return mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "")
}

func mount(source, target, fsType string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, fsType, flags, options); err != nil {
		return fmt.Errorf("mount %s: %w", target, err)
	}
	return nil
}

// cgroupAliases maps links such as cpu to their hierarchy, such as cpu,cpuacct.
func cgroupAliases() map[string]string {
	aliases := map[string]string{}
	paths, _ := filepath.Glob(cgroupRoot + "/*")
	for _, path := range paths {
		if target, err := os.Readlink(path); err == nil {
			aliases[path] = target
		}
	}
	return aliases
}

// mountCgroups repeats the machine's layout with our groups as the roots.
func mountCgroups(groups []cgroup, aliases map[string]string) error {
	if isPureV2(groups) {
		if err := mount("cgroup2", cgroupRoot, "cgroup2", pseudoFSFlags, ""); err != nil {
			return err
		}
		return cgroup{dir: cgroupRoot}.vacate("init")
	}
	if err := mount("tmpfs", cgroupRoot, "tmpfs", pseudoFSFlags, "mode=755"); err != nil {
		return err
	}
	for _, group := range groups {
		fsType := "cgroup"
		if group.controllers == "" {
			fsType = "cgroup2"
		}
		if err := os.MkdirAll(group.mountPoint, 0o755); err != nil {
			return err
		}
		if err := mount(fsType, group.mountPoint, fsType, pseudoFSFlags, group.controllers); err != nil {
			return err
		}
	}
	for path, target := range aliases {
		if err := os.Symlink(target, path); err != nil {
			return err
		}
	}
	return nil
}

// replaceResolvConf gives the seal a file it may edit, naming a resolver that
// refuses at once.
func replaceResolvConf(target string) error {
	private := "/run/resolv.conf"
	if strings.HasPrefix(target, "/run/") {
		private = target
	}
	if err := os.MkdirAll(filepath.Dir(private), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(private, []byte("nameserver 127.0.0.1\n"), 0o644); err != nil {
		return err
	}
	if private == target {
		return nil
	}
	return mount(private, target, "", unix.MS_BIND, "")
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
