package cluster

import (
	"bufio"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/localkube/localkube/pkg/cruntime"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/runner"
)

// LoadImage loads a docker or OCI archive, gzipped or not, into every node.
func (c *Cluster) LoadImage(ctx context.Context, archive string) error {
	if info, err := os.Stat(archive); err != nil || info.IsDir() {
		return failure.Usage.Errorf("%s is not a file that can be read", archive).
			WithAdvice("Give an image archive, such as one from `docker save -o app.tar app:dev`.")
	}
	saved, err := c.open()
	if err != nil {
		return err
	}
	if err := saved.expectAllRunning(ctx); err != nil {
		return err
	}
	for index, machine := range saved.machines {
		names, err := importArchive(ctx, machine, archive)
		if err != nil {
			return failure.GuestImageLoad.Errorf("loading %s into node %q: %w", archive, saved.Nodes[index].Name, err)
		}
		c.report.Info("Loaded %s into node %q", strings.Join(names, ", "), saved.Nodes[index].Name)
	}
	return nil
}

func importArchive(ctx context.Context, node runner.Runner, path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	buffered := bufio.NewReader(file)
	var archive io.Reader = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		if archive, err = gzip.NewReader(buffered); err != nil {
			return nil, fmt.Errorf("unzipping: %w", err)
		}
	}
	return cruntime.ImportImages(ctx, node, archive)
}
