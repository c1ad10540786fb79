//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	kibibyte = 1 << 10
	megabyte = 1e6
)

// meter reads what the seal uses. The seal has its own process and cgroup namespaces, so
// all that a tool starts is counted, without the tool's help.
type meter struct {
	cgroups       string
	cgroupVersion int
	localkube     string
	// residents were there before any cluster: this program and Docker's daemons.
	residents []string
}

func newMeter(localkube string) (meter, error) {
	m := meter{cgroups: "/sys/fs/cgroup", cgroupVersion: 2, localkube: localkube}
	if _, err := os.Stat(m.cgroups + "/cpuacct"); err == nil {
		m.cgroups, m.cgroupVersion = m.cgroups+"/cpuacct/", 1
	}
	m.residents = m.processes()
	_, err := m.cpu()
	return m, err
}

// field returns the number after key, in a file with a key and a number on each line.
func field(text []byte, key string) int64 {
	for line := range bytes.Lines(text) {
		if words := bytes.Fields(line); len(words) >= 2 && string(words[0]) == key {
			number, _ := strconv.ParseInt(string(words[1]), 10, 64)
			return number
		}
	}
	return 0
}

func (m meter) usage(cgroup string) (time.Duration, error) {
	if m.cgroupVersion == 2 {
		text, err := os.ReadFile(filepath.Join(cgroup, "cpu.stat"))
		return time.Duration(field(text, "usage_usec")) * time.Microsecond, err
	}
	text, err := os.ReadFile(filepath.Join(cgroup, "cpuacct.usage"))
	if err != nil {
		return 0, err
	}
	nanoseconds, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	return time.Duration(nanoseconds), err
}

// cpuReading is the CPU time used up to a moment.
type cpuReading struct {
	at time.Time
	// all is everything in the seal but this program.
	all time.Duration
	// nodes is keyed by the inode of each node's cgroup, which a reboot replaces.
	nodes map[uint64]time.Duration
}

func (m meter) cpu() (cpuReading, error) {
	var own syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &own); err != nil {
		return cpuReading{}, err
	}
	all, err := m.usage(m.cgroups)
	reading := cpuReading{time.Now(), all - time.Duration(own.Utime.Nano()+own.Stime.Nano()), map[uint64]time.Duration{}}
	// Groups vanish during the walk, so errors mean nothing here.
	_ = filepath.WalkDir(m.cgroups, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil
		}
		var kubelet syscall.Stat_t
		if syscall.Stat(filepath.Join(path, "kubelet.slice"), &kubelet) != nil {
			return nil
		}
		var node syscall.Stat_t
		if used, err := m.usage(path); err == nil && syscall.Stat(path, &node) == nil {
			reading.nodes[node.Ino] = used
		}
		return fs.SkipDir
	})
	return reading, err
}

func (r cpuReading) nodesSince(before cpuReading) (used time.Duration) {
	for node, total := range r.nodes {
		used += total - before.nodes[node]
	}
	return used
}

func (r cpuReading) coresSince(before cpuReading) float64 {
	return (r.all - before.all).Seconds() / r.at.Sub(before.at).Seconds()
}

// processes lists the /proc folders of all but the residents.
func (m meter) processes() []string {
	folders, _ := filepath.Glob("/proc/[0-9]*") // The pattern is well formed.
	return slices.DeleteFunc(folders, func(folder string) bool { return slices.Contains(m.residents, folder) })
}

func commandLine(process string) []string {
	text, _ := os.ReadFile(process + "/cmdline") // A process that has ended has none.
	return strings.Split(strings.TrimRight(string(text), "\x00"), "\x00")
}

// memory sums proportional set sizes, so a page that processes share counts once.
// A cgroup's own figure would hold whatever page cache it happened to touch first.
func (m meter) memory() (all, anonymous int64, err error) {
	for _, process := range m.processes() {
		sizes, err := os.ReadFile(process + "/smaps_rollup")
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ESRCH) {
			return 0, 0, err
		}
		all += field(sizes, "Pss:") * kibibyte
		anonymous += (field(sizes, "Pss_Anon:") + field(sizes, "Pss_Shmem:")) * kibibyte
	}
	return all, anonymous, nil
}

// awaitCalm returns once that many nodes have only idled for a second, with no work going on beside them.
func (m meter) awaitCalm(ctx context.Context, nodes int, within time.Duration) (cpuReading, error) {
	idleCores := 0.35 + 0.1*float64(nodes)
	now, err := m.cpu()
	if err != nil {
		return now, err
	}
	err = retry(ctx, within, 0, func(ctx context.Context) (err error) {
		before := now
		if err := sleep(ctx, time.Second); err != nil {
			return err
		}
		if now, err = m.cpu(); err != nil {
			return err
		}
		if cores := now.coresSince(before); cores > idleCores || len(now.nodes) != nodes {
			return fmt.Errorf("%d nodes use %.2f cores, and %d idle ones were expected", len(now.nodes), cores, nodes)
		}
		for _, process := range m.processes() {
			if program, _ := os.Readlink(process + "/exe"); program == m.localkube {
				if args := commandLine(process); !slices.Contains(args, "companion") && args[0] != "" {
					return fmt.Errorf("%q still runs", args)
				}
			}
		}
		return nil
	})
	return now, err
}

// awaitEmpty returns once only the residents are left.
func (m meter) awaitEmpty(ctx context.Context, within time.Duration) error {
	return retry(ctx, within, 50*time.Millisecond, func(context.Context) error {
		if left := m.processes(); len(left) > 0 {
			return fmt.Errorf("%d processes outlive the cluster, among them %q", len(left), commandLine(left[0]))
		}
		return nil
	})
}
