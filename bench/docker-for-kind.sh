#!/bin/sh
# The `docker` that kind finds. It changes only `docker run`, so that kind works in a sandbox
# that lacks CAP_SYS_RESOURCE, where --privileged fails.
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
