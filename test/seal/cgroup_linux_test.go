package main

import (
	"slices"
	"testing"
)

func TestLocateCgroups(t *testing.T) {
	for _, test := range []struct {
		name, membership, mountinfo string
		want                        []cgroup
		pureV2                      bool
	}{{
		name:       "hybrid, with a shared and an unmounted hierarchy",
		membership: "4:rdma:/\n3:cpuset:/\n2:cpu,cpuacct:/user.slice\n1:name=systemd:/a:b\n0::/user.slice\n",
		mountinfo: `30 25 0:26 / /sys/fs/cgroup ro shared:9 - tmpfs tmpfs ro,mode=755
31 30 0:27 / /sys/fs/cgroup/unified rw shared:10 - cgroup2 cgroup2 rw,nsdelegate
32 30 0:28 / /sys/fs/cgroup/systemd rw shared:11 - cgroup cgroup rw,xattr,name=systemd
33 30 0:29 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset
34 30 0:30 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct
`,
		want: []cgroup{
			{"/sys/fs/cgroup/cpuset", "cpuset", "/sys/fs/cgroup/cpuset"},
			{"/sys/fs/cgroup/cpu,cpuacct", "cpu,cpuacct", "/sys/fs/cgroup/cpu,cpuacct/user.slice"},
			{"/sys/fs/cgroup/systemd", "name=systemd", "/sys/fs/cgroup/systemd/a:b"},
			{"/sys/fs/cgroup/unified", "", "/sys/fs/cgroup/unified/user.slice"},
		},
	}, {
		name:       "a container that sees only its own part",
		membership: "2:pids:/elsewhere\n1:memory:/docker/abc/inner\n",
		mountinfo: `40 39 0:31 /docker/abc /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
41 39 0:32 /docker/abc /sys/fs/cgroup/pids rw - cgroup cgroup rw,pids
`,
		want: []cgroup{{"/sys/fs/cgroup/memory", "memory", "/sys/fs/cgroup/memory/inner"}},
	}, {
		name:       "v2 alone",
		membership: "0::/user.slice/session-1.scope\n",
		mountinfo:  "35 24 0:30 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw,nsdelegate\n",
		want:       []cgroup{{"/sys/fs/cgroup", "", "/sys/fs/cgroup/user.slice/session-1.scope"}},
		pureV2:     true,
	}} {
		t.Run(test.name, func(t *testing.T) {
			got := locateCgroups(test.membership, test.mountinfo)
			if !slices.Equal(got, test.want) || isPureV2(got) != test.pureV2 {
				t.Errorf("got %v (pure v2: %t), want %v", got, isPureV2(got), test.want)
			}
		})
	}
}
