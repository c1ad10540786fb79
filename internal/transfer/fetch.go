package transfer

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"

	"github.com/localkube/localkube/internal/atomicfile"
	"github.com/localkube/localkube/internal/stream"
	"github.com/localkube/localkube/pkg/progress"
	"github.com/localkube/localkube/pkg/runner"
)

const describe = `if [ -d "$1" ]; then echo folder
elif [ -f "$1" ]; then stat -L -c %a "$1"
elif [ -e "$1" ]; then echo special
else echo missing; fi`

// tar exits with 1 when a file, such as a log, grew while it was read.
const packFolder = `cd "$1"
tar -cf - --hard-dereference . || [ $? -eq 1 ]`

// Fetch copies a file or folder at an absolute path in the node to this machine.
func Fetch(ctx context.Context, node runner.Runner, source, target string, report progress.Reporter) error {
	if err := fetch(ctx, node, source, target, report); err != nil {
		return fmt.Errorf("copying %s from the node: %w", source, err)
	}
	return nil
}

func fetch(ctx context.Context, node runner.Runner, source, target string, report progress.Reporter) error {
	if target == "" {
		return errors.New("no target is named")
	}
	kind, err := runner.Output(ctx, node, runner.Script(describe, source)...)
	if err != nil {
		return err
	}
	if info, err := os.Stat(target); err == nil && info.IsDir() || os.IsPathSeparator(target[len(target)-1]) {
		target = filepath.Join(target, nameInTarget(path.Base(source)))
	}
	switch kind {
	case "missing":
		return fs.ErrNotExist
	case "special":
		return errors.New("it is neither a file nor a folder")
	case "folder":
		return stream.SystemPipe(func(w io.Writer) error {
			return node.Run(ctx, runner.Command{Args: runner.Script(packFolder, source), Stdout: w})
		}, func(r io.Reader) error { return unpack(r, target, report) })
	}
	mode, err := strconv.ParseUint(kind, 8, 32)
	if err != nil {
		return fmt.Errorf("reading its mode: %w", err)
	}
	return writeFile(target, fs.FileMode(mode).Perm(), func(w io.Writer) error {
		return node.Run(ctx, runner.Command{Args: []string{"cat", source}, Stdout: w})
	})
}

// writeFile writes through a link, and straight into what is no file, such as /dev/stdout.
func writeFile(target string, mode fs.FileMode, write func(io.Writer) error) error {
	if written, err := atomicfile.WriteInPlace(target, write); written {
		return err
	}
	if linked, err := filepath.EvalSymlinks(target); err == nil {
		target = linked
	}
	folder, err := makeRoot(filepath.Dir(target))
	if err != nil {
		return err
	}
	defer folder.Close()
	return replace(folder, filepath.Base(target), mode, write)
}

func makeRoot(folder string) (*os.Root, error) {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return nil, err
	}
	return os.OpenRoot(folder)
}

func replace(folder *os.Root, name string, mode fs.FileMode, write func(io.Writer) error) error {
	partial := filepath.Join(filepath.Dir(name), ".localkube-cp."+rand.Text())
	file, err := folder.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return fmt.Errorf("writing %s: %w", filepath.Join(folder.Name(), name), err)
	}
	_ = file.Chmod(mode) // undoes the umask, on file systems that have modes
	if err = errors.Join(write(file), file.Close()); err == nil {
		err = folder.Rename(partial, name)
	}
	if err != nil {
		_ = folder.Remove(partial)
	}
	return err
}

// unpack writes nothing outside the target, whatever names and links the archive holds.
func unpack(r io.Reader, target string, report progress.Reporter) error {
	_, absent := os.Stat(target)
	folder, err := makeRoot(target)
	if err != nil {
		return err
	}
	defer folder.Close()
	for archive := tar.NewReader(r); ; {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		name, mode := filepath.Clean(entry.Name), entry.FileInfo().Mode().Perm()
		switch entry.Typeflag {
		case tar.TypeDir:
			// A folder that was there keeps its mode.
			if _, missing := folder.Stat(name); missing != nil || name == "." && absent != nil {
				err = folder.MkdirAll(name, mode|0o700)
				_ = folder.Chmod(name, mode|0o700)
			}
		case tar.TypeReg:
			err = replace(folder, name, mode, func(w io.Writer) error {
				_, err := io.Copy(w, archive)
				return err
			})
		case tar.TypeSymlink:
			_ = folder.Remove(name) // if it stays, Symlink says so
			err = folder.Symlink(entry.Linkname, name)
		default:
			report.Warn("%s is left out, because it is no file, folder or link", name)
		}
		if err != nil {
			return err
		}
	}
}
