image=$root/images/$1 gunzip=
if [ "$2" = true ]; then gunzip=--gzip; fi
make_root
exec 8<"$root/images"
flock 8
if [ -d "$image" ]; then
	cat >/dev/null
	exit
fi
rm -rf --one-file-system "$image.partial"
mkdir "$image.partial"
trap 'rm -rf --one-file-system "$image.partial"' EXIT
tar -xpf - $gunzip --ignore-zeros --numeric-owner --xattrs --xattrs-include=security.capability -C "$image.partial"
rm "$image.partial/.localkube-complete"
sync -f "$image.partial"
mv "$image.partial" "$image"
