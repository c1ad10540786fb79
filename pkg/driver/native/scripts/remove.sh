lock_cluster "$1"
use_node "$2"
end_node
rm -rf --one-file-system "$dir"
