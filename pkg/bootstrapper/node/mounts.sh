#!/bin/sh
# Moves the user's mounts from where the driver left them to their places. It runs after
# /data, /mnt and /srv are bound, which would hide them, and before any mount is shared.
set -eu

# Each line is a path with no space, a space, and the path in the node.
printf '%s\n' "${LOCALKUBE_MOUNTS:-}" | while IFS= read -r line; do
	[ -n "$line" ] || continue
	staged=${line%% *} target=${line#* }
	# An earlier boot may have left an empty mount point of the other kind.
	if [ -d "$staged" ]; then
		if [ -f "$target" ] && [ ! -s "$target" ]; then rm "$target"; fi
		mkdir -p "$target"
	else
		if [ -d "$target" ]; then rmdir "$target"; fi
		mkdir -p "${target%/*}/"
		[ -e "$target" ] || : >"$target"
	fi
	mount --no-mtab --move "$staged" "$target"
done
