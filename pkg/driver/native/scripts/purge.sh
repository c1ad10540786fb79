[ -d "$root/images" ] || exit 0
exec 8<"$root/images"
flock 8
for image in "$root"/images/*; do
	name=${image##*/}
	# Only what unpack.sh made, and no node of any user still boots from.
	if printf '%s\n' "$name" | grep -Eqx '[0-9a-f]{64}(\.partial)?' && ! grep -qsx "$name" "$root"/nodes/*/image; then
		if [ -d "$root/images/${name%.partial}" ]; then
			rm -rf --one-file-system "${image%.partial}.partial"
			mv "${image%.partial}" "${image%.partial}.partial"
		fi
		rm -rf --one-file-system "${image%.partial}.partial"
	fi
done
rmdir "$root/images" "$root/nodes" 2>/dev/null || true
