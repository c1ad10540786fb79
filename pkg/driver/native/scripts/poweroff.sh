id=$1 bridge=$3
lock_cluster "$id"
use_node "$2"
end_node
if [ -z "$(ip -o link show master "$bridge" 2>/dev/null)" ]; then disconnect "$id" "$bridge"; fi
