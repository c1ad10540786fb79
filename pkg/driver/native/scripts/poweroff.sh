id=$1 bridge=$3
lock_cluster "$id" --shared
use_node "$2"
lock_node
end_node
lock_network
if [ -z "$(ip -o link show master "$bridge" 2>/dev/null)" ]; then disconnect "$id" "$bridge"; fi
