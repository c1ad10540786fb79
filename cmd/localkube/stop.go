package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/pkg/cluster"
)

// singleStep is the last step of an operation that has only its work and Done.
const singleStep = 1

func newStopCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "stop",
		Short:             "Stop a cluster and keep all its data",
		Example:           "  localkube stop\n  localkube stop --all --stop-timeout=1m",
		Args:              noArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	all := cmd.Flags().Bool("all", false, "stop every cluster")
	timeoutFlag := cmd.Flags().String("stop-timeout", "", "how long workloads get after SIGTERM; a bare number is seconds (default 10s)")
	keepContext := cmd.Flags().Bool("keep-context-active", false, "leave the cluster's entries in the kubeconfig")
	a.addEventsFlag(cmd, singleStep)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		timeout, err := parseDuration(cmp.Or(*timeoutFlag, a.getenv(variableFor("stop-timeout")), cluster.DefaultStopTimeout.String()))
		if err != nil {
			return fmt.Errorf("--stop-timeout: %w", err)
		}
		return a.forEachCluster(cmd.Context(), *all, func(_ string, c *cluster.Cluster) error {
			return c.Stop(cmd.Context(), cluster.StopOptions{Timeout: timeout, KeepContext: *keepContext})
		})
	}
	return cmd
}
