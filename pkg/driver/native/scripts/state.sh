use_node "$1"
if [ ! -d "$dir" ]; then
	echo '{"status":"none"}'
elif [ -f "$runc_root/$container/state.json" ] && [ -x "$dir/runc" ]; then
	node_runc state "$container"
else
	echo '{"status":"stopped"}'
fi
