package remote

import (
	"context"
	"io"

	"github.com/localkube/localkube/pkg/driver/native"
	"github.com/localkube/localkube/pkg/nodeimage"
)

// SendImage gives the host a node image, unless it has it already.
func (d *Driver) SendImage(ctx context.Context, images *nodeimage.Store, image nodeimage.Image) error {
	const name = "Sending the node image"
	// A VM's link is quicker than its gunzip.
	tree := native.Tree{Gzipped: d.vm == nil}
	tree.Write = func(w io.Writer) error {
		size := images.Size(image)
		counted := &counter{Writer: w, report: func(sent int64) { d.config.Progress.Download(name, min(sent, size-1), size) }}
		if err := images.WriteRootFS(ctx, image, counted); err != nil {
			return err
		}
		d.config.Progress.Download(name, size, size)
		return nil
	}
	return d.Unpack(ctx, image, tree)
}

type counter struct {
	io.Writer
	sent   int64
	report func(sent int64)
}

func (c *counter) Write(p []byte) (int, error) {
	n, err := c.Writer.Write(p)
	c.sent += int64(n)
	c.report(c.sent)
	return n, err
}
