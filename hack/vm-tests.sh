#!/usr/bin/env bash
# Runs the tests that boot a VM, under QEMU's emulation. Arguments go to `go test`.
source "$(dirname "$0")/lib.sh"

LOCALKUBE_TEST_VM_IMAGE=${LOCALKUBE_TEST_VM_IMAGE:-$(hack/vm-image.sh)}
export LOCALKUBE_TEST_VM_IMAGE LOCALKUBE_TEST_DRIVERS=qemu
export LOCALKUBE_TEST_WAIT_TIMEOUT=${LOCALKUBE_TEST_WAIT_TIMEOUT:-30m}
exec hack/integration.sh -tags integration,vm -timeout 4h -run '^(TestDrivers|TestVM.*)$' "$@"
