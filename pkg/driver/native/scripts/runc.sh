# choose_runc makes $dir/runc a runc that runs on this host: the image's if it can, else the host's.
choose_runc() {
	own=/usr/local/sbin/runc
	ln -sfn "$1$own" "$dir/runc"
	if "$dir/runc" --version >/dev/null 2>&1; then return; fi
	if lend_libraries "$1" "$own" >/dev/null 2>&1 && "$dir/runc" --version >/dev/null 2>&1; then return; fi
	if ! host_runc=$(command -v runc); then
		rm -f "$dir/runc"
		echo "the node image's runc does not run on this host; install the runc package" >&2
		exit 1
	fi
	ln -sfn "$host_runc" "$dir/runc"
}

# lend_libraries is for the published images, whose runc may need a newer glibc than the host has.
# runc starts itself again with an empty environment, so a search path would not do: it gets a
# mount namespace of its own, in which the image's libraries cover the host's.
lend_libraries() {
	lent=$dir/lent
	rm -rf "$lent"
	mkdir "$lent"
	ln -s "$1$2" "$lent/runc"
	chroot "$1" env LD_TRACE_LOADED_OBJECTS=1 "$2" | loaded_files >"$lent/image"
	LD_TRACE_LOADED_OBJECTS=1 "$1$2" | loaded_files | while read -r name path; do
		theirs=$(grep "^$name " "$lent/image") || continue
		ln -s "$1$(chroot "$1" readlink -f "${theirs#* }")" "$lent/$name"
		echo "lent/$name $path none bind"
	done >"$lent/fstab"
	# One mount command lays them all, because no program can start while only some are in place.
	cat >"$lent/wrapper" <<-'END'
		#!/bin/sh
		cd "${0%/*}" && exec unshare --mount --propagation slave \
			sh -c 'mount --no-mtab --all --fstab lent/fstab && exec lent/runc "$@"' runc "$@"
	END
	chmod 755 "$lent/wrapper"
	ln -sfn lent/wrapper "$dir/runc"
}

# loaded_files turns the dynamic loader's trace into lines of a file's name and its path.
loaded_files() {
	sed -n 's|^[^/]*\(/[^ ]*\)/\([^/ ]*\) (0x.*|\2 \1/\2|p'
}
