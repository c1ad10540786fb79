// Package transfer copies files and folders to and from a node, in constant memory.
// A target that is a folder or ends in a slash receives the source under its own name.
// A file takes its target's place only once it is whole.
package transfer

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strconv"

	"github.com/localkube/localkube/internal/stream"
	"github.com/localkube/localkube/pkg/progress"
	"github.com/localkube/localkube/pkg/runner"
)

const findTarget = `target=$1
case $target in */) target=$target$2 ;; *) if [ -d "$target" ]; then target=$target/$2; fi ;; esac
`

// The dot keeps kubelet from reading half of a static pod's manifest.
const receiveFile = findTarget + `mode=$3 size=$4
mkdir -p "${target%/*}/"
target=$(readlink -f "$target")
if [ -d "$target" ]; then echo "$target is a folder" >&2; exit 1; fi
partial=$(mktemp "${target%/*}/.localkube-cp.XXXXXX")
trap 'rm -f "$partial"' EXIT
cat >"$partial"
[ "$(wc -c <"$partial")" -eq "$size" ] || { echo "the file changed or was cut short" >&2; exit 1; }
chmod "$mode" "$partial"
if [ -e "$target" ] && { [ ! -f "$target" ] || mountpoint -q "$target"; }; then
	cat "$partial" >"$target"
else
	mv -f "$partial" "$target"
fi`

const receiveFolder = findTarget + `[ -d "$target" ] || { mkdir -p "$target" && chmod "$3" "$target"; }
cd "$target"
tar -xpf - --no-same-owner --no-overwrite-dir --keep-directory-symlink --touch`

// Send copies a file or folder of this machine to an absolute path in the node.
func Send(ctx context.Context, node runner.Runner, source, target string) error {
	if err := send(ctx, node, source, target); err != nil {
		return fmt.Errorf("copying %s to %s: %w", source, target, err)
	}
	return nil
}

func send(ctx context.Context, node runner.Runner, source, target string) error {
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return stream.SystemPipe(func(w io.Writer) error { return pack(w, source) }, func(r io.Reader) error {
			return node.Run(ctx, runner.Command{Args: runner.Script(receiveFolder, target, nameInTarget(filepath.Base(source)), octalMode(info)), Stdin: r})
		})
	case !info.Mode().IsRegular():
		return errors.New("it is neither a file nor a folder")
	}
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	mode, size := octalMode(info), strconv.FormatInt(info.Size(), 10)
	return node.Run(ctx, runner.Command{Args: runner.Script(receiveFile, target, filepath.Base(source), mode, size), Stdin: file})
}

func octalMode(info os.FileInfo) string { return fmt.Sprintf("%o", info.Mode().Perm()) }

// nameInTarget has a folder with no name of its own give its content, as "folder/." does.
func nameInTarget(base string) string {
	if !filepath.IsLocal(base) {
		return "."
	}
	return base
}

func pack(w io.Writer, folder string) error {
	archive := tar.NewWriter(w)
	if err := archive.AddFS(os.DirFS(folder)); err != nil {
		return err
	}
	return archive.Close()
}

// Pass copies between nodes by way of a temporary folder of this machine.
func Pass(ctx context.Context, from runner.Runner, source string, to runner.Runner, target string, report progress.Reporter) error {
	folder, err := os.MkdirTemp("", "localkube-cp-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	if err := Fetch(ctx, from, source, folder, report); err != nil {
		return err
	}
	// Join would drop a final dot.
	if err := send(ctx, to, folder+string(filepath.Separator)+nameInTarget(path.Base(source)), target); err != nil {
		return fmt.Errorf("copying %s to %s: %w", source, target, err)
	}
	return nil
}
