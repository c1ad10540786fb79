# Prints what a host must have beyond what the native driver asks of this machine.
folder=$1
until [ -d "$folder" ]; do folder=$(dirname "$folder"); done
df -Pk "$folder" | awk 'NR == 2 { print "free-kib", $4 }'
if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
	echo "controllers $(cat /sys/fs/cgroup/cgroup.controllers)"
else
	echo "controllers $(ls /sys/fs/cgroup | tr '\n' ' ')"
fi
if ls "$1/images" 2>/dev/null | grep -Eqx '[0-9a-f]{64}'; then echo has-image; fi
command -v gzip >/dev/null || echo no-gzip
