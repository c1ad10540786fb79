#!/bin/sh
# The `docker` that kind finds. It replaces --privileged, which fails in a sandbox that lacks
# CAP_SYS_RESOURCE. Without it, an exec has the container's own capabilities.
if [ "$1 $2" = 'exec --privileged' ]; then
	shift 2
	exec "$REAL_DOCKER" exec "$@"
fi
[ "$1" = run ] || exec "$REAL_DOCKER" "$@"

for argument; do
	shift
	case $argument in
	--privileged)
		set -- "$@" --cap-add ALL --cap-drop SYS_RESOURCE --security-opt systempaths=unconfined \
			--device-cgroup-rule 'a *:* rwm' --device /dev/kmsg
		;;
	/lib/modules:*)
		# Docker would make the folder on a host that has none. This is an empty volume.
		[ -d /lib/modules ] || argument=/lib/modules
		set -- "$@" "$argument"
		;;
	*) set -- "$@" "$argument" ;;
	esac
done
exec "$REAL_DOCKER" "$@"
