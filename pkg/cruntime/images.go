package cruntime

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/localkube/localkube/pkg/runner"
)

// Images that were loaded carry these labels. A pull replaces an image and keeps its labels, which the second gives away.
const (
	originLabel = "localkube.io/origin"
	targetLabel = "localkube.io/target"
)

// imageFunctions begins each script about images. kubelet sees them through the CRI plugin,
// which learns of a change from an event, a moment later.
const imageFunctions = `export CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1 CONTAINERD_NAMESPACE=k8s.io
await() {
	tries=0
	until "$@"; do
		tries=$((tries + 1))
		[ "$tries" -lt 400 ] || { echo "containerd's CRI plugin does not show the change to $2" >&2; return 1; }
		sleep 0.02
	done
}
names() { crictl inspecti --quiet "$1" 2>/dev/null | grep -qF "$2"; }
gone() { ! crictl inspecti --quiet "$1" >/dev/null 2>&1; }
`

// lockNames keeps auto-load and a command from changing the same name at once.
const lockNames = "exec 9>/run/localkube-image-names.lock\nflock --timeout 60 9\n"

const importFunction = `unpack() {
	snapshotter=$(sed -n "s/^ *snapshotter = ['\"]\(.*\)['\"].*/\1/p" ` + configFile + ` | head -n 1)
	ctr images import --local --snapshotter "${snapshotter:-overlayfs}" -
}
`

// imageScript runs a script whose failure is told as that of the command.
func imageScript(ctx context.Context, node runner.Runner, command string, streams runner.Command, script string, values ...string) error {
	streams.Args = runner.Script(imageFunctions+script, values...)
	return runner.Rename(node.Run(ctx, streams), strings.Fields(command))
}

// Image is an image as kubelet sees it. The fields are those of `minikube image ls`.
type Image struct {
	ID          string   `json:"id"`
	RepoDigests []string `json:"repoDigests"`
	RepoTags    []string `json:"repoTags"`
	// Size is a number of bytes.
	Size string `json:"size"`
}

// HasName reports whether the full name is one of the image's.
func (i Image) HasName(name string) bool {
	return slices.Contains(i.RepoTags, name) || slices.Contains(i.RepoDigests, name)
}

// Images lists the node's images.
func Images(ctx context.Context, node runner.Runner) ([]Image, error) {
	listing, err := runner.Output(ctx, node, "crictl", "images", "--output=json")
	if err != nil {
		return nil, fmt.Errorf("listing images: %w", err)
	}
	var parsed struct{ Images []Image }
	if err := json.Unmarshal([]byte(listing), &parsed); err != nil {
		return nil, fmt.Errorf("reading crictl's list of images: %w", err)
	}
	return parsed.Images, nil
}

// UnpackImages takes in and unpacks an OCI archive, which may leave out the blobs that the node holds.
func UnpackImages(ctx context.Context, node runner.Runner, archive io.Reader) error {
	return imageScript(ctx, node, "ctr images import", runner.Command{Stdin: archive}, importFunction+"unpack")
}

// ImportImages is UnpackImages for an archive that names its images. It records them as loaded,
// and returns their names once kubelet sees them.
func ImportImages(ctx context.Context, node runner.Runner, archive io.Reader) ([]string, error) {
	const script = importFunction + `said=$(unpack)
printf '%s\n' "$said" | sed -n 's/^unpacking \([^ ]*\) (\([^)]*\)).*/\1 \2/p' | while read -r name target; do
	await names "$name" sha256:
	ctr images label "$name" "` + originLabel + `=$target" "` + targetLabel + `=$target" >/dev/null
	echo "$name"
done`
	var names strings.Builder
	err := imageScript(ctx, node, "ctr images import", runner.Command{Stdin: archive, Stdout: &names}, script)
	return strings.Fields(names.String()), err
}

// ExportImage writes an archive that both Docker and OCI tools read.
func ExportImage(ctx context.Context, node runner.Runner, name string, archive io.Writer) error {
	return imageScript(ctx, node, "ctr images export", runner.Command{Stdout: archive}, `exec ctr images export --local - "$1"`, name)
}

// NameImage points each name at the image with this ID, in one step, and records it as loaded from origin.
// It returns once kubelet sees that.
func NameImage(ctx context.Context, node runner.Runner, id, origin string, names ...string) error {
	const script = lockNames + `id=$1 origin=$2
shift 2
ctr images tag --local=false --force "$id" "$@"
for name; do
	target=$(ctr images list "name==\"$name\"" | sed -n '2s/^[^ ]* *[^ ]* *\([^ ]*\) .*/\1/p')
	ctr images label "$name" "` + originLabel + `=$origin" "` + targetLabel + `=$target"
	await names "$name" "$id"
done`
	return imageScript(ctx, node, "ctr images tag", runner.Command{}, script, append([]string{id, origin}, names...)...)
}

// RemoveName takes a name away. An image stays while it has another, and its ID counts as one.
func RemoveName(ctx context.Context, node runner.Runner, name string) error {
	return imageScript(ctx, node, "ctr images delete", runner.Command{}, `ctr images delete "$1"; await gone "$1"`, name)
}

// WithdrawName takes a name from its image, unless that was loaded from origin. It returns the image's ID if it did.
func WithdrawName(ctx context.Context, node runner.Runner, name, origin string) (string, error) {
	const script = lockNames + `case $(ctr images list "name==\"$1\"" | sed -n 2p) in "" | *"` + originLabel + `=$2"*) exit 0 ;; esac
crictl inspecti --quiet --output=go-template --template='{{.status.id}}' "$1"
ctr images delete "$1" >/dev/null`
	var id strings.Builder
	err := imageScript(ctx, node, "ctr images delete", runner.Command{Stdout: &id}, script, name, origin)
	return strings.TrimSpace(id.String()), err
}

// RemoveImage removes the image with this ID under all its names. Containers that run it go on.
func RemoveImage(ctx context.Context, node runner.Runner, id string) error {
	return runner.Do(ctx, node, "crictl", "--timeout=2m", "rmi", id)
}

// PullImage pulls as kubelet would, with the node's mirrors, proxies and certificates.
func PullImage(ctx context.Context, node runner.Runner, name string) error {
	return runner.Do(ctx, node, "crictl", "pull", name)
}
