// Package kindstart starts a cluster from kind's config file, whose mounts may name folders that do not exist yet.
package kindstart

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/localkube/localkube/cmd/localkube/internal/kindconfig"
	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/failure"
)

// Run first makes a folder of each missing path that a node mounts, as Docker does for kind.
// They go again if no cluster comes of it.
func Run(ctx context.Context, config kindconfig.Config, target *cluster.Cluster, options cluster.StartOptions) error {
	made, err := makeMountFolders(config)
	if err == nil {
		err = target.Start(ctx, options)
	}
	if _, absent := target.Profile(); absent != nil || options.DryRun {
		for _, folder := range slices.Backward(made) {
			_ = os.Remove(folder) // one that holds something stays
		}
	}
	return err
}

// makeMountFolders returns those that it made, parents first.
func makeMountFolders(config kindconfig.Config) (made []string, _ error) {
	if config.Settings.NodeSpecs == nil {
		return nil, nil
	}
	for _, node := range *config.Settings.NodeSpecs {
		for _, mount := range node.Mounts {
			missing := missingParts(mount.Host)
			if made = append(made, missing...); len(missing) == 0 {
				continue
			}
			if err := os.MkdirAll(mount.Host, 0o755); err != nil {
				return made, failure.HostPathMissing.Errorf("nothing can be mounted at %s: %w", mount.Node, err).WithAdvice("Make that folder, or mount another.")
			}
		}
	}
	return made, nil
}

func missingParts(path string) []string {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(path) == path {
		return nil
	}
	return append(missingParts(filepath.Dir(path)), path)
}
