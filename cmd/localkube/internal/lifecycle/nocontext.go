package lifecycle

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/localkube/localkube/cmd/localkube/internal/cli"
	"github.com/localkube/localkube/cmd/localkube/internal/minikubejson"
	"github.com/localkube/localkube/internal/sys/parallel"
	"github.com/localkube/localkube/pkg/cluster"
)

// noteLostContext returns a function that tells the user if kubectl has lost its context since.
func noteLostContext(ctx context.Context, a *cli.App) func() {
	current := func() string {
		home, err := a.Home()
		if err != nil {
			return ""
		}
		return a.Kubeconfig(home, a.DefaultProfile()).CurrentContext()
	}
	had := current() != ""
	return func() {
		if !had || current() != "" || ctx.Err() != nil {
			return
		}
		if running := runningClusters(ctx, a); len(running) == 0 {
			a.Reporter().Info("kubectl now has no current context")
		} else {
			a.Reporter().Info("kubectl now has no current context. Still running: %s. Switch with `localkube profile %s`", strings.Join(running, ", "), running[0])
		}
	}
}

// runningClusters leaves out one whose host is slow to answer, rather than hold up a delete that is done.
func runningClusters(ctx context.Context, a *cli.App) []string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	names, _ := a.ProfileNames()
	parallel.Each(names, func(index int, name string) error {
		names[index] = ""
		if c, err := a.ClusterNamed(name, nil); err == nil {
			if nodes, _ := c.Status(ctx); slices.ContainsFunc(nodes, isRunningControlPlane) {
				names[index] = name
			}
		}
		return nil
	})
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func isRunningControlPlane(node cluster.NodeStatus) bool {
	return !node.Worker && node.Host == minikubejson.Running
}
