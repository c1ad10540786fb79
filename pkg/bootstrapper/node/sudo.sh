#!/bin/bash
# Stands in for sudo, which scripts written for minikube put before their commands. Here they are root already.
user=root shell=() login=

refuse() {
	echo "sudo: $1; this node's sudo only runs the command, with -u, -i and -s as usual" >&2
	exit 1
}

while [[ $# -gt 0 ]]; do
	case $1 in
	--) shift; break ;;
	-u | --user) [[ $# -gt 1 ]] || refuse "$1 needs a user"; user=$2; shift ;;
	--user=*) user=${1#*=} ;;
	-u*) user=${1#-u} ;;
	-i | --login) shell=(bash --login) login=true ;;
	-s | --shell) shell=(bash) ;;
	-v | --validate | -k | -K) [[ $# -gt 1 ]] || exit 0 ;;
	-[EHnS] | --preserve-env | --preserve-env=* | --set-home | --non-interactive | --stdin) ;;
	-[!-]?*) set -- "${1:0:2}" "-${1:2}" "${@:2}"; continue ;;
	-*) refuse "the option $1 is not supported" ;;
	*) break ;;
	esac
	shift
done
while [[ ${1:-} =~ ^[A-Za-z_][A-Za-z0-9_]*= ]]; do
	export "${1?}"
	shift
done

if [[ ${#shell[@]} -gt 0 && $# -gt 0 ]]; then
	set -- "${shell[@]}" -c '"$@"' bash "$@"
elif [[ $# -eq 0 ]]; then
	[[ ${#shell[@]} -gt 0 ]] || refuse "no command is given"
	set -- "${shell[@]}"
fi
if [[ $login ]]; then cd "$(getent passwd "$user" | cut -d: -f6)" 2>/dev/null || true; fi
if [[ $user != root && $user != '#0' ]]; then exec runuser -u "$user" -- "$@"; fi
exec -- "$@"
