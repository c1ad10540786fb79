use_node "$1"
pid=$(cat "$dir/pid")
until [ -e "/proc/$pid/root$2" ]; do
	[ -d "/proc/$pid/root/run" ] || exit 3
	sleep 0.02
done
