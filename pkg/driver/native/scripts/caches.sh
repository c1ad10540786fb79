for name in $(unpacked_images); do
	used=false
	if boots_a_node "$name"; then used=true; fi
	echo "$name $(du -sxb "$root/images/$name" | cut -f 1) $used"
done
