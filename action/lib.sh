# shellcheck shell=bash
# Shared by the action's steps. All of them keep to bash 3.2, which macOS has.

set -euo pipefail

# annotate LEVEL TEXT: on one line, so that an input cannot become a workflow command.
annotate() {
  local text=${2//'%'/%25}
  text=${text//$'\r'/%0D}
  echo "::$1::${text//$'\n'/%0A}" >&2
}

die() {
  annotate error "$1"
  exit 1
}

# output NAME VALUE
output() {
  echo "$1=$2" >>"$GITHUB_OUTPUT"
}

# sha256 prints the digest of standard input.
sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}
