use_node "$1"
if [ ! -d "$dir" ]; then
	echo '{"status":"none"}'
elif [ -f "$runc_root/$container/state.json" ] && [ -x "$dir/runc" ]; then
	node_runc state "$container"
	if [ -e "/proc/$(cat "$dir/pid" 2>/dev/null)/root$2" ]; then echo booted; fi
else
	echo '{"status":"stopped"}'
fi
