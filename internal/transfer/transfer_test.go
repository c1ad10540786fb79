//go:build linux

package transfer

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/localkube/localkube/pkg/runner"
)

// This machine stands in for the node.
func copiers(t *testing.T, node runner.Runner) map[string]func(source, target string) error {
	return map[string]func(source, target string) error{
		"send":  func(source, target string) error { return Send(t.Context(), node, source, target) },
		"fetch": func(source, target string) error { return Fetch(t.Context(), node, source, target, nil) },
		"pass":  func(source, target string) error { return Pass(t.Context(), node, source, node, target, nil) },
	}
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

const content = "#!/bin/sh\x00\r\n"

func newTree(t *testing.T) string {
	dir := t.TempDir()
	check(t, os.MkdirAll(dir+"/src/in ner", 0o755), os.Mkdir(dir+"/there", 0o755), os.WriteFile(dir+"/old", []byte("old"), 0o644),
		os.WriteFile(dir+"/src/in ner/-$x", []byte(content), 0o755), os.Symlink("in ner/-$x", dir+"/src/link"))
	return dir
}

func TestWhereACopyLands(t *testing.T) {
	for name, copyOne := range copiers(t, runner.Local{}) {
		for _, c := range []struct{ source, target, lands string }{
			{"src/in ner/-$x", "new/name", "new/name"},
			{"src/in ner/-$x", "new/", "new/-$x"},
			{"src/in ner/-$x", "there", "there/-$x"},
			{"src/link", "old", "old"},
			{"src/link", "src/link", "src/in ner/-$x"},
			{"src", "new", "new/link"},
			{"src/", "there", "there/src/link"},
			{"src/.", "there", "there/link"},
		} {
			dir := newTree(t)
			check(t, copyOne(dir+"/"+c.source, dir+"/"+c.target))
			data, _ := os.ReadFile(filepath.Join(dir, c.lands))
			if info, err := os.Stat(filepath.Join(dir, c.lands)); err != nil || string(data) != content || info.Mode()&0o100 == 0 {
				t.Errorf("%s of %s to %s: %s holds %q (%v, %v)", name, c.source, c.target, c.lands, data, info, err)
			}
		}
	}
}

func TestModesAreKept(t *testing.T) {
	for name, copyTo := range copiers(t, runner.Local{}) {
		source, target := filepath.Join(t.TempDir(), "data"), filepath.Join(t.TempDir(), "copy")
		modes := map[string]os.FileMode{"": 0o777, "keys": 0o700, "shared": 0o666}
		check(t, os.MkdirAll(filepath.Join(source, "keys"), 0o700), os.WriteFile(filepath.Join(source, "shared"), nil, 0o600))
		for path, mode := range modes {
			check(t, os.Chmod(filepath.Join(source, path), mode))
		}
		check(t, copyTo(source, target))
		for path, mode := range modes {
			info, err := os.Stat(filepath.Join(target, path))
			check(t, err)
			if info.Mode().Perm() != mode {
				t.Errorf("%s: %q has mode %o, want %o", name, path, info.Mode().Perm(), mode)
			}
		}
	}
}

func TestAFileThatIsCutShortReplacesNothing(t *testing.T) {
	breaking := runner.Func(func(ctx context.Context, cmd runner.Command) error {
		if cmd.Args[0] == "cat" {
			_, _ = io.WriteString(cmd.Stdout, content[:3])
			return io.ErrUnexpectedEOF
		}
		if cmd.Stdin != nil {
			cmd.Stdin = io.LimitReader(cmd.Stdin, 3)
		}
		return runner.Local{}.Run(ctx, cmd)
	})
	for name, copyOne := range copiers(t, breaking) {
		dir := newTree(t)
		err := copyOne(dir+"/src/link", dir+"/old")
		kept, _ := os.ReadFile(dir + "/old")
		if litter, _ := filepath.Glob(dir + "/.*"); err == nil || string(kept) != "old" || len(litter) > 0 {
			t.Errorf("%s gave %v, and left %q and %v", name, err, kept, litter)
		}
	}
}

func TestUnpackStaysInItsFolder(t *testing.T) {
	for _, name := range []string{"../escaped", "up/escaped"} {
		var packed bytes.Buffer
		archive, dir := tar.NewWriter(&packed), t.TempDir()
		check(t, archive.WriteHeader(&tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."}),
			archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644}), archive.Close())
		err := unpack(&packed, dir+"/target", nil)
		if _, absent := os.Stat(dir + "/escaped"); err == nil || absent == nil {
			t.Errorf("%s gave %v", name, err)
		}
	}
}
