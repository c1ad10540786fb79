package cluster

import (
	"context"

	"github.com/localkube/localkube/internal/unheeded"
	"github.com/localkube/localkube/pkg/profile"
	"github.com/localkube/localkube/pkg/progress"
)

// warnOfIgnored is the companion's watch for NetworkPolicies and Ingress annotations that nothing acts on.
func (c *Cluster) warnOfIgnored(ctx context.Context, saved *instance, report progress.Reporter) error {
	return unheeded.Run(ctx, c.restConfig(saved.Profile), saved.KubernetesConfig.CNI == profile.CNIAuto, report)
}
