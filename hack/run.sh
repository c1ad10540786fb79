#!/usr/bin/env bash
# From a fresh machine to a running cluster. Arguments go to `localkube start`.
source "$(dirname "$0")/lib.sh"

localkube=out/localkube
# localkube's exit codes for "no node image is cached, and none can be pulled".
no_image_codes=" 40 49 "

if ! docker version &>/dev/null; then
  hack/install-packages.sh native
fi

flags=(--wait=all)
code=0
"$localkube" start --download-only "$@" || code=$?
if [[ $no_image_codes == *" $code "* ]]; then
  echo "No registry answers, so the node image is built from packages."
  hack/install-packages.sh image
  "$localkube" node-image build
  flags+=(--offline)
elif ((code != 0)); then
  exit "$code"
fi

"$localkube" start "${flags[@]}" "$@"
"$localkube" kubectl -- get nodes
"$localkube" kubectl -- get pods --all-namespaces
