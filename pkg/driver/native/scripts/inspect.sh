for program in ip iptables iptables-restore setsid unshare nsenter flock mount tar find; do
	command -v "$program" >/dev/null || echo "missing $program"
done
echo "kernel $(uname -r)"
echo "cpus $(nproc)"
sed -n 's/^MemTotal: *\([0-9]*\).*/memory-kib \1/p' /proc/meminfo
grep ^CapBnd /proc/self/status
if [ -f /sys/fs/cgroup/cgroup.controllers ]; then echo cgroup-v2; fi
if [ -f /sys/fs/cgroup/cgroup.controllers ] || [ -f /sys/fs/cgroup/memory/memory.memsw.limit_in_bytes ]; then echo swap-limit; fi
if [ -d /run/systemd/system ]; then echo systemd; fi
# Only a cgroup below the true root has a type, and it cannot hand controllers down while it holds a process.
if [ -f /sys/fs/cgroup/cgroup.type ] && [ -n "$(head -n 1 /sys/fs/cgroup/cgroup.procs)" ]; then echo crowded-cgroup; fi
if [ -d /lib/modules ]; then echo modules; fi
for device in $(ip -4 route show table all 2>/dev/null | sed -n 's/^\(default\|0\.0\.0\.0\/1\) .*dev \([^ ]*\).*/\2/p'); do
	ip -o link show dev "$device" | sed -n 's/.* mtu \([0-9]*\).*/mtu \1/p'
done
label_lines() {
	if [ -r "$2" ]; then sed "s/^/$1 /" "$2" && echo; fi
}
label_lines resolv /etc/resolv.conf
label_lines upstream /run/systemd/resolve/resolv.conf
