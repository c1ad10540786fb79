#!/usr/bin/env bash
# Installs localkube from the deb in out/dist, then with `go install` from the last commit,
# and runs TestSlowInstalled on each. Arguments go to `go test`.
source "$(dirname "$0")/lib.sh"

have dpkg || die "this test installs a deb, so it needs Debian or Ubuntu"
! dpkg --status localkube &>/dev/null || die "the localkube package is installed, and this test would remove it"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"; ! dpkg --status localkube &>/dev/null || as_root dpkg --purge localkube' EXIT

# try PROGRAM TEST-FLAGS...
try() {
  "$1" version | grep "^commit: ${commit:0:12}" || die "$1 does not know that it is commit $commit"
  LOCALKUBE_TEST_BINARY=$1 hack/integration.sh -tags integration,soak -run '^TestSlowInstalled$' "${@:2}"
}

commit=$(git rev-parse HEAD)
(cd out/dist && sha256sum --check --quiet checksums.txt)
as_root dpkg --install out/dist/localkube_*_"$(go env GOARCH)".deb
try /usr/bin/localkube "$@"
as_root dpkg --purge localkube

# For this one command, the module's address stands for this checkout.
module=$(go list -m)
GOBIN=$scratch GOPRIVATE=$module GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 \
  GIT_CONFIG_KEY_0="url.file://$PWD.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
  go -C "$scratch" install "$module/cmd/localkube@$commit"
try "$scratch/localkube" "$@"
