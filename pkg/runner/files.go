package runner

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"
)

// File is a small file to put on a host or in a node. Its path is absolute.
type File struct {
	Path string
	Mode fs.FileMode
	Data []byte
}

// Archive packs files as a tar that unpacks at the root folder.
func Archive(files []File) (io.Reader, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, file := range files {
		header := &tar.Header{
			Name: strings.TrimPrefix(file.Path, "/"), Mode: int64(file.Mode), Size: int64(len(file.Data)),
			// A node's clock may lag ours, and tar complains of files from the future.
			ModTime: time.Unix(1, 0),
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, fmt.Errorf("packing %s: %w", file.Path, err)
		}
		if _, err := archive.Write(file.Data); err != nil {
			return nil, fmt.Errorf("packing %s: %w", file.Path, err)
		}
	}
	return &packed, archive.Close()
}

// WriteAndRun writes files and then runs a Script, in one round trip.
func WriteAndRun(ctx context.Context, r Runner, files []File, script string, values ...string) error {
	archive, err := Archive(files)
	if err != nil {
		return err
	}
	return r.Run(ctx, Command{Args: Script("tar -xf - -C /\n"+script, values...), Stdin: archive})
}

// ReadFiles returns, by absolute path, those of the small files that exist.
func ReadFiles(ctx context.Context, r Runner, paths ...string) (map[string][]byte, error) {
	const script = `for path; do
	shift
	if [ -f "$path" ]; then set -- "$@" "$path"; fi
done
tar -cPhf - --hard-dereference --files-from /dev/null "$@"`
	var packed bytes.Buffer
	if err := r.Run(ctx, Command{Args: Script(script, paths...), Stdout: &packed}); err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for archive := tar.NewReader(&packed); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err == nil {
			files[header.Name], err = io.ReadAll(archive)
		}
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", strings.Join(paths, ", "), err)
		}
	}
}

// Do runs a command for its effect.
func Do(ctx context.Context, r Runner, args ...string) error {
	return r.Run(ctx, Command{Args: args})
}
