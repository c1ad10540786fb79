# shellcheck shell=sh
# A store is a copy of a new node's /var/lib/containerd with the preloaded images unpacked,
# less the blobs that every node has. Each function takes the store's folder, the node's
# containerd folder, and cp's option for the unpacked files, which nothing ever rewrites.
store_layers=io.containerd.snapshotter.v1.overlayfs
store_index=io.containerd.metadata.v1.bolt/meta.db

store_listing() {
	echo "format 1"
	(cd "$1" && find "$store_layers" -type d -printf '%p\n' -o -printf '%p %s %Ts\n' && cksum "$store_layers/metadata.db" "$store_index") | LC_ALL=C sort
}

store_whole() {
	[ -f "$1/listing" ] && [ "$(store_listing "$1" 2>/dev/null)" = "$(cat "$1/listing")" ]
}

# store_copy puts the index last, so containerd never knows of a layer that is not there.
store_copy() {
	rm -rf "${2:?}/$store_layers"
	mkdir -p "$2/${store_index%/*}"
	mkdir -m 700 "$2/$store_layers"
	cp -a "$3" "$1/$store_layers/snapshots" "$2/$store_layers/" &&
		cp -a "$1/$store_layers/metadata.db" "$2/$store_layers/" &&
		cp -a "$1/$store_index" "$2/$store_index.partial" &&
		mv "$2/$store_index.partial" "$2/$store_index"
}

# store_use does nothing with a store that is missing or damaged: the node then unpacks for itself.
store_use() (
	[ -d "$1" ] || exit 0
	exec 6<"$1"
	flock --shared 6
	store_whole "$1" || exit 0
	if store_copy "$1" "$2" "$3"; then touch "$2/localkube-unpacked"; else rm -rf "${2:?}/$store_layers"; fi
)

store_keep() (
	mkdir -p "$1"
	exec 6<"$1"
	flock 6
	if store_whole "$1"; then exit 0; fi
	rm -f "$1/listing"
	if ! store_copy "$2" "$1" "$3"; then
		rm -rf "${1:?}/$store_layers"
		exit 1
	fi
	store_listing "$1" >"$1/listing"
)
