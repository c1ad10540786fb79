package cluster

import (
	"context"

	"github.com/localkube/localkube/pkg/progress"
)

func (c *Cluster) autoLoad(ctx context.Context, saved *instance, report progress.Reporter) error {
	return nil
}

// EnableAutoLoad turns auto-load on for a running cluster.
func (c *Cluster) EnableAutoLoad(ctx context.Context, companionCommand []string) error { return nil }
