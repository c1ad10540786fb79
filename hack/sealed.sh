#!/usr/bin/env bash
# Runs a command as root under out/seal, with a TMPDIR that is removed afterwards.
caller=$PWD
source "$(dirname "$0")/lib.sh"
seal=$PWD/out/seal
cd "$caller"

# Not /tmp: that is often a tmpfs, too small for nodes.
scratch=$(mktemp -d /var/tmp/localkube-test.XXXXXX)
chmod 755 "$scratch"
clean_up() {
  as_root rm -rf --one-file-system "$scratch"
  if [[ $EUID -ne 0 && -d $DEV_HOME ]]; then
    as_root find "$DEV_HOME" -path "$DEV_HOME/cache/build" -prune -o -user root -exec chown -h "$(id -u):$(id -g)" {} +
  fi
}
trap clean_up EXIT
# A trapped signal waits for seal to end, so nothing is still in use.
trap 'exit 1' HUP INT TERM
as_root env TMPDIR="$scratch" "$seal" "$@"
