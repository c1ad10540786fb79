package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/failure"
)

func newImageCommand(a *app) *cobra.Command {
	image := &cobra.Command{Use: "image", Short: "Put images into a cluster", Example: "  localkube image load app.tar"}
	image.AddCommand(&cobra.Command{
		Use:     "load FILE...",
		Short:   "Load image archives into every node; - is standard input",
		Example: "  localkube image load app.tar\n  docker save app:dev | localkube image load -",
		Args:    cobra.MinimumNArgs(1),
		RunE:    a.loadImages,
	})
	return image
}

func (a *app) loadImages(cmd *cobra.Command, archives []string) error {
	for _, archive := range archives {
		if info, err := os.Stat(archive); archive != "-" && (err != nil || info.IsDir()) {
			return failure.Usage.Errorf("%q is not a file", archive).
				WithAdvice("Give an image archive. For an image that Docker has: `docker save IMAGE | localkube image load -`.")
		}
	}
	c, err := a.cluster(a.reporter())
	if err != nil {
		return err
	}
	if _, err := c.Profile(); failure.Is(err, failure.GuestNotFound) {
		return failure.Usage.Errorf("%w", err).WithAdvice("%s", failure.From(err).Advice) // minikube's code for this command
	}
	for _, archive := range archives {
		if archive == "-" {
			err = loadStream(cmd.Context(), c, a.stdin)
		} else {
			err = c.LoadImage(cmd.Context(), archive)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// loadStream goes through a file, because each node reads the archive from its start.
func loadStream(ctx context.Context, c *cluster.Cluster, stream io.Reader) error {
	if isTerminal(stream) {
		return failure.Usage.Errorf("standard input is a terminal, not an archive").WithAdvice("Pipe one in: `docker save IMAGE | localkube image load -`.")
	}
	file, err := os.CreateTemp("", "localkube-image-*.tar")
	if err != nil {
		return failure.GuestImageLoad.Wrap(err)
	}
	defer os.Remove(file.Name())
	copied := make(chan error, 1)
	go func() {
		_, err := io.Copy(file, stream)
		copied <- errors.Join(err, file.Close())
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-copied:
		if err != nil {
			return failure.GuestImageLoad.Wrap(err)
		}
	}
	return c.LoadImage(ctx, file.Name())
}
