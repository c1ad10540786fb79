#!/usr/bin/env bash
# Installs the Debian packages that are missing for one purpose:
#   native  running a node with no daemon
#   image   building a node image
#   test    both, and the integration tests
source "$(dirname "$0")/lib.sh"

# Each entry is PACKAGE:PROGRAM; the program tells whether it is installed.
native=(runc:runc iptables:iptables nftables:nft iproute2:ip util-linux:nsenter)
image=(mmdebstrap:mmdebstrap)
tests=(docker.io:dockerd sudo:sudo procps:ps)

case ${1:-} in
native) wanted=("${native[@]}") ;;
image) wanted=("${image[@]}") ;;
test) wanted=("${native[@]}" "${image[@]}" "${tests[@]}") ;;
*) die "usage: $0 native|image|test" ;;
esac

missing=()
for entry in "${wanted[@]}"; do
  have "${entry#*:}" || missing+=("${entry%:*}")
done
# The test image holds this one file, so a dynamically linked busybox will not do.
if [[ $1 == test ]] && { ! have busybox || ldd "$(command -v busybox)" &>/dev/null; }; then
  missing+=(busybox-static)
fi
((${#missing[@]})) || exit 0

have apt-get || die "install these with your package manager, then try again: ${missing[*]}"
echo "Installing ${missing[*]}"

# A system-wide dockerd would rewrite this machine's firewall; the tests start their own.
policy=/usr/sbin/policy-rc.d
if [[ -e $policy ]]; then
  as_root mv "$policy" "$policy.saved"
  trap 'as_root mv -f "$policy.saved" "$policy"' EXIT
else
  trap 'as_root rm -f "$policy"' EXIT
fi
printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
as_root chmod 755 "$policy"
as_root apt-get update -qq
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}"

# Nor should it start at the next boot.
if [[ ${missing[*]} == *docker.io* && -d /run/systemd/system ]]; then
  as_root systemctl disable --quiet docker.service docker.socket
fi
