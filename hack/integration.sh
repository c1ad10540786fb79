#!/usr/bin/env bash
# Runs the integration tests in a seal. Arguments go to `go test`; with none, two seals share the tests.
# It builds nothing but the tests and their docker-machine plugin: `make integration` does the rest.
source "$(dirname "$0")/lib.sh"

export LOCALKUBE_TEST_BINARY=${LOCALKUBE_TEST_BINARY:-$PWD/out/localkube}
export LOCALKUBE_TEST_RELEASED_BINARY=${LOCALKUBE_TEST_RELEASED_BINARY:-$RELEASED_BINARY}
export LOCALKUBE_TEST_REAL_KIND=${LOCALKUBE_TEST_REAL_KIND:-$REAL_KIND}
export LOCALKUBE_TEST_ADDON_PROGRAMS=${LOCALKUBE_TEST_ADDON_PROGRAMS:-$ADDON_PROGRAMS}
export LOCALKUBE_TEST_BUILD_TOOLS=${LOCALKUBE_TEST_BUILD_TOOLS:-$BUILD_TOOLS}
export LOCALKUBE_TEST_SKAFFOLD=${LOCALKUBE_TEST_SKAFFOLD:-$(command -v skaffold || echo skaffold)}
export LOCALKUBE_TEST_CACHE=${LOCALKUBE_TEST_CACHE:-$DEV_HOME/cache}
if [[ -z ${LOCALKUBE_TEST_BASE_IMAGE:-} ]]; then
  export LOCALKUBE_TEST_KUBERNETES_VERSION=${LOCALKUBE_TEST_KUBERNETES_VERSION:-$TEST_KUBERNETES_VERSION}
fi
export LOCALKUBE_TEST_PLUGIN=$PWD/out/docker-machine-driver-generic
go build -o "$LOCALKUBE_TEST_PLUGIN" ./test/docker-machine-driver-generic
(($# == 0)) || exec go test -tags integration -count=1 -timeout 80m -v -exec "'$PWD/hack/sealed.sh'" ./test/integration "$@"

# A test mostly waits for pods, so two cores carry two clusters. One seal gets only tests on native,
# and so loads no node image into Docker. The list makes the halves about even.
borrowers=$(sed -n 's/^func \(Test[A-Za-z0-9_]*\)(.*/\1/p' test/integration/shared_onenode_*_test.go | paste -sd '|')
native="^($borrowers|TestGoAPI|TestSnapshots|TestThreeControlPlanesWithDualStack|TestWorkload)\$"
log=out/integration-native.log
go test -tags integration -c -o out/integration.test ./test/integration
run_tests() (
  cd test/integration
  exec ../../hack/sealed.sh ../../out/integration.test -test.v -test.timeout=80m "$@"
)
as_root true # so that sudo asks once
status=0
# A pipeline, unlike a background job, lets Ctrl-C reach both.
# shellcheck disable=SC2260 # nothing is meant to pass through it
run_tests -test.run "$native" &>"$log" | run_tests -test.skip "$native" || status=$?
cat "$log"
exit "$status"
