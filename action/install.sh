# shellcheck shell=bash
# The three ways to get localkube. Each leaves it at FOLDER/localkube.

release_pattern='^v?[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$'

# platform prints such as linux_amd64.
platform() {
  case "$(uname -s) $(uname -m)" in
  "Linux x86_64") echo linux_amd64 ;;
  "Linux aarch64") echo linux_arm64 ;;
  "Darwin x86_64") echo darwin_amd64 ;;
  "Darwin arm64") echo darwin_arm64 ;;
  *) die "The action runs on Linux and macOS, on amd64 and arm64, and this is $(uname -sm)." ;;
  esac
}

# from_release FOLDER URL
from_release() {
  local archive file published
  archive=localkube_$(platform).tar.gz
  for file in checksums.txt "$archive"; do
    curl --fail --silent --show-error --location --retry 3 --connect-timeout 20 --max-time 300 --output "$1/$file" --url "$2/$file" ||
      die "Cannot download $2/$file. Name a published release, or build one with \"version: source\"."
  done
  published=$(tr -d '\r' <"$1/checksums.txt" | awk -v name="$archive" '$2 == name { print $1 }')
  [[ $(sha256 <"$1/$archive") == "$published" ]] || die "$2/$archive does not have the SHA-256 in checksums.txt, so it is not installed."
  tar -xzf "$1/$archive" -C "$1" localkube
}

from_source() {
  command -v go >/dev/null || die "Building localkube needs Go. Add actions/setup-go before this step, or name a release with version."
  echo "Building localkube from the action's checkout"
  # The job's own Go settings are for the job's own code. A stamped commit would change the caches' keys.
  (cd "$GITHUB_ACTION_PATH" && CGO_ENABLED=0 GOOS='' GOARCH='' GOFLAGS=-buildvcs=false GOWORK=off GOTOOLCHAIN=auto go build -o "$1/localkube" ./cmd/localkube)
}

# obtain FOLDER
obtain() {
  local version binary releases
  version=$(one_line version)
  binary=$(one_line binary)
  releases=$(one_line release-url)
  case $(input minikube-version) in
  "" | latest) ;;
  *) die "minikube-version cannot be chosen, because this action installs localkube. Leave it out, or name localkube's release with version." ;;
  esac
  if [[ -n $binary ]]; then
    [[ -z $version ]] || die "binary and version each say what to install. Leave one of them out."
    [[ -f $binary ]] || die "binary names \"$binary\", which is not a file."
    cp -- "$binary" "$1/localkube"
    return
  fi
  [[ -n $version || ! $ACTION_REF =~ $release_pattern ]] || version=$ACTION_REF
  case $version in
  "" | source) from_source "$1" ;;
  latest) from_release "$1" "${releases%/}/latest/download" ;;
  *)
    [[ $version =~ $release_pattern ]] || die "version must be latest, source or a release such as v0.1.0, and is \"$version\"."
    from_release "$1" "${releases%/}/download/v${version#v}"
    ;;
  esac
}
