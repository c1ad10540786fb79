//go:build linux

package main

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"strings"

	"github.com/localkube/localkube/bench/report"
)

const (
	baseImage = "localkube.test/base:bench"
	appImage  = "localkube.test/app:bench"

	smallLayer = 1 * megabyte
	// copiesOfImage may exist at once: Docker's own, two on their way, and the node's packed and unpacked.
	copiesOfImage = 5
)

func (t *turn) load(ctx context.Context, c cluster) (err error) {
	defer func() { err = errors.Join(err, t.removeImages(ctx)) }()
	if err := t.buildBase(ctx, t.imageMB*megabyte); err != nil {
		return err
	}
	for _, figure := range []report.Figure{report.LoadFirst, report.LoadChanged, report.LoadUnchanged} {
		if figure != report.LoadUnchanged {
			if err := t.buildApp(ctx); err != nil {
				return err
			}
		}
		command, err := t.loadAndVerify(ctx, c, appImage)
		if err != nil {
			return err
		}
		t.record(report.Sample{Figure: figure, Value: command.took.Seconds()})
	}
	return nil
}

func (t *turn) hugeLoad(ctx context.Context, c cluster) (err error) {
	defer func() { err = errors.Join(err, t.removeImages(ctx)) }()
	if err := t.buildBase(ctx, t.hugeImageMB*megabyte); err != nil {
		return err
	}
	command, err := t.loadAndVerify(ctx, c, baseImage)
	if err == nil {
		t.record(report.Sample{Figure: report.HugeLoad, Value: command.took.Seconds()})
		t.record(report.Sample{Figure: report.HugeLoadRSS, Value: float64(command.peakRSS) / megabyte})
	}
	return err
}

// loadAndVerify does not take the tool's word: the node must hold the image's newest layer under that name.
func (t *turn) loadAndVerify(ctx context.Context, c cluster, image string) (cost, error) {
	layers, err := t.shell.output(ctx, "docker", "image", "inspect", "--format", "{{range .RootFS.Layers}} {{.}}{{end}}", image)
	if err = errors.Join(err, flushDisk(t.work)); err != nil {
		return cost{}, err
	}
	command, err := t.tool.load(ctx, c, image)
	if err != nil {
		return command, err
	}
	inNode, err := t.tool.inNode(ctx, c, "crictl", "inspecti", image)
	if err != nil {
		return command, err
	}
	for layer := range strings.FieldsSeq(layers) {
		if !strings.Contains(inNode, layer) {
			return command, fmt.Errorf("after the load, the node's %s lacks the layer %s", image, layer)
		}
	}
	return command, nil
}

// buildBase makes an image of one layer that no tool can have seen before.
func (t *turn) buildBase(ctx context.Context, size int64) error {
	if err := requireFreeDisk(t.work, copiesOfImage*size); err != nil {
		return err
	}
	return t.pipeRandomFile(ctx, "base", size, "docker", "import", "--change", `CMD ["/app"]`, "-", baseImage)
}

// buildApp puts a new small layer on the base, as a rebuild does.
func (t *turn) buildApp(ctx context.Context) (err error) {
	const container = "bench-build"
	if _, err := t.shell.run(ctx, "docker", "create", "--name", container, baseImage); err != nil {
		return err
	}
	defer func() {
		_, removal := t.shell.run(ctx, "docker", "rm", container)
		err = errors.Join(err, removal)
	}()
	if err := t.pipeRandomFile(ctx, "app", smallLayer, "docker", "cp", "-", container+":/"); err != nil {
		return err
	}
	_, err = t.shell.run(ctx, "docker", "commit", "--change", "LABEL bench=app", container, appImage)
	return err
}

// removeImages also takes the app that a rebuild left without a name.
func (t *turn) removeImages(ctx context.Context) error {
	if _, err := t.shell.run(ctx, "docker", "image", "prune", "--all", "--force", "--filter", "label=bench=app"); err != nil {
		return err
	}
	id, err := t.shell.output(ctx, "docker", "images", "--quiet", baseImage)
	if err == nil && id != "" {
		_, err = t.shell.run(ctx, "docker", "rmi", baseImage)
	}
	return err
}

// pipeRandomFile gives a command a tar archive of one file on its standard input.
func (t *turn) pipeRandomFile(ctx context.Context, name string, size int64, args ...string) error {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(writeRandomFile(writer, name, size)) }()
	s := t.shell
	s.stdin = reader
	_, err := s.run(ctx, args...)
	return err
}

func writeRandomFile(out io.Writer, name string, size int64) error {
	var seed [32]byte
	rand.Read(seed[:])
	archive := tar.NewWriter(out)
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: size}); err != nil {
		return err
	}
	if _, err := io.CopyN(archive, mathrand.NewChaCha8(seed), size); err != nil {
		return err
	}
	return archive.Close()
}
