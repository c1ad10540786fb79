use_node "$1"
# runc goes first because it also tells systemd; it refuses when someone else did the freezing.
node_runc resume "$container" 2>/dev/null || thaw_node
