#!/usr/bin/env bash
# Runs a pinned tool from the checkout's root, installing it first: tool.sh NAME ARGS...
source "$(dirname "$0")/lib.sh"

name=${1:-}
case $name in
actionlint) version=1.7.12 package=github.com/rhysd/actionlint/cmd/actionlint ;;
goreleaser) version=2.11.2 package=github.com/goreleaser/goreleaser/v2 ;;
*) die "usage: $0 actionlint|goreleaser ARGS..." ;;
esac
prefix=$DEV_CACHE/tools/$name-$version
tool=$prefix/bin/$name

if [[ ! -x $tool ]] && have micromamba; then
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge --no-deps "$name==$version" >&2 ||
    echo "conda-forge has no $name $version for this machine; compiling it" >&2
fi
[[ -x $tool ]] || GOBIN=$prefix/bin go install "$package@v$version"
exec "$tool" "${@:2}"
