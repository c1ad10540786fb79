//go:build integration

package integration

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// busyboxImage is in a cluster after loadBusybox. No registry has it.
const busyboxImage = "localkube.test/busybox:1"

const busyboxApplets = "sh cat cut date echo env false grep head hostname httpd id ip kill ls mkdir mv nc nslookup " +
	"ping ps rm sed seq sha256sum sleep sync tail test timeout touch tr true wc wget"

func writeBusyboxArchive(path string) error {
	files, err := busyboxFiles()
	if err != nil {
		return err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil })
	if err != nil {
		return err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH,
		RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: []string{"PATH=/bin"}, Cmd: []string{"sh"}},
	})
	if err != nil {
		return err
	}
	image, err := mutate.AppendLayers(base, layer)
	if err != nil {
		return err
	}
	tag, err := name.NewTag(busyboxImage)
	if err != nil {
		return err
	}
	return tarball.WriteToFile(path, tag, image)
}

func busyboxFiles() ([]byte, error) {
	program, err := staticBusybox()
	if err != nil {
		return nil, fmt.Errorf("the test image needs Debian's busybox-static: %w", err)
	}
	headers := []tar.Header{
		{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777},
		{Name: "bin/", Typeflag: tar.TypeDir, Mode: 0o755},
	}
	for applet := range strings.FieldsSeq(busyboxApplets) {
		headers = append(headers, tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox", Mode: 0o777})
	}
	headers = append(headers, tar.Header{Name: "bin/busybox", Typeflag: tar.TypeReg, Mode: 0o755, Size: int64(len(program))})

	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	for _, header := range headers {
		if err := archive.WriteHeader(&header); err != nil {
			return nil, err
		}
	}
	_, err = archive.Write(program)
	err = errors.Join(err, archive.Close())
	return files.Bytes(), err
}

func staticBusybox() ([]byte, error) {
	path, err := exec.LookPath("busybox")
	if err != nil {
		return nil, err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return nil, fmt.Errorf("%s is linked dynamically", path)
	}
	return program, nil
}
