package cluster

import (
	"context"

	"github.com/localkube/localkube/pkg/progress"
)

func (c *Cluster) warnOfIgnored(ctx context.Context, saved *instance, report progress.Reporter) error {
	return nil
}
