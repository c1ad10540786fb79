#!/usr/bin/env bash
# Builds the node image that the integration tests boot, into their cache.
source "$(dirname "$0")/lib.sh"

[[ -z ${LOCALKUBE_TEST_BASE_IMAGE:-} ]] || exit 0
LOCALKUBE_HOME=$DEV_HOME out/localkube node-image build \
  --kubernetes-version "${LOCALKUBE_TEST_KUBERNETES_VERSION:-$TEST_KUBERNETES_VERSION}"
