package cruntime

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/localkube/localkube/pkg/runner"
)

// ImportImages loads a docker or OCI archive, and returns once kubelet can see the images in it.
func ImportImages(ctx context.Context, node runner.Runner, archive io.Reader) ([]string, error) {
	// The CRI plugin learns of an image from an event, a moment after the import ends.
	const script = `snapshotter=$(sed -n "s/^ *snapshotter = ['\"]\(.*\)['\"].*/\1/p" "$1" | head -n 1)
said=$(CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1 ctr --namespace k8s.io images import --local --snapshotter "${snapshotter:-overlayfs}" -)
for name in $(printf '%s\n' "$said" | sed -n 's/^unpacking \([^ ]*\) (.*/\1/p'); do
	tries=0
	until crictl inspecti --quiet "$name" >/dev/null 2>&1; do
		tries=$((tries + 1))
		[ "$tries" -lt 100 ] || { crictl inspecti --quiet "$name" >/dev/null; break; }
		sleep 0.05
	done
	echo "$name"
done`
	var names strings.Builder
	if err := node.Run(ctx, runner.Command{Args: runner.Script(script, configFile), Stdin: archive, Stdout: &names}); err != nil {
		return nil, fmt.Errorf("containerd did not take the archive: %w", runner.Rename(err, []string{"ctr", "images", "import"}))
	}
	if names.Len() == 0 {
		return nil, errors.New("the archive holds no image with a name; save it by its tag, not by its id")
	}
	return strings.Fields(names.String()), nil
}
