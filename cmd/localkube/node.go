package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
	"github.com/localkube/localkube/pkg/progress"
)

func nodeSettings() settingTable {
	return settingTable{
		{name: "nodes", shorthand: "n", suggestions: []string{"1", "2", "3"},
			usage: fmt.Sprintf("how many nodes, the control plane included: 1 to %d (default 1)", profile.MaxNodes),
			apply: func(o *cluster.StartOptions, v []string) error {
				return store(&o.Settings.Nodes, profile.ParseNodeCount, v[0])
			}},
		{name: "ha", shape: toggle, usage: "several control planes: not supported, so only false is taken",
			apply: func(_ *cluster.StartOptions, v []string) error {
				asked, err := profile.ParseBool(v[0])
				if asked && err == nil {
					return soleControlPlane("Use --nodes=3 for a control plane and two workers.")
				}
				return err
			}},
	}
}

func soleControlPlane(advice string) error {
	return failure.Usage.Errorf("a cluster has one control plane, and cannot be given more").WithAdvice("%s", advice)
}

func newNodeCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "node",
		Short:   "Add, delete, start, stop and list nodes",
		Example: "  localkube node add\n  localkube node stop m02",
	}
	cmd.AddCommand(newNodeAddCommand(a), newNodeStartCommand(a), newNodeListCommand(a),
		a.nodeEndingCommand((*cluster.Cluster).StopNode, &cobra.Command{
			Use:     "stop NAME",
			Short:   "Stop one node and keep its data",
			Example: "  localkube node stop m02",
		}),
		a.nodeEndingCommand((*cluster.Cluster).DeleteNode, &cobra.Command{
			Use:     "delete NAME",
			Short:   "Delete a worker, its pods and its data",
			Example: "  localkube node delete m03",
		}))
	return cmd
}

func newNodeAddCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add",
		Short:   "Add a worker to a running cluster, and wait until it can run pods",
		Example: "  localkube node add\n  localkube node add --delete-on-failure --wait-timeout=2m",
		Args:    noArgs,
	}
	worker := cmd.Flags().Bool("worker", true, "the node runs workloads; only true is taken")
	controlPlane := cmd.Flags().Bool("control-plane", false, "the node is a control plane; only false is taken")
	plan := a.addNodeStartFlags(cmd, waitTimeoutKey, "delete-on-failure")
	cmd.Flags().Lookup("delete-on-failure").Usage = "delete the node if it fails to start"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *controlPlane || !*worker {
			return soleControlPlane("Leave out --control-plane and --worker=false to add a worker.")
		}
		c, options, err := plan()
		if err == nil {
			_, err = c.AddNode(cmd.Context(), options)
		}
		return err
	}
	return cmd
}

func newNodeStartCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start NAME",
		Short: "Bring one node back, and wait until it can run pods",
		Long: `Bring one node back, and wait until it can run pods. A worker whose control plane
is stopped is left waiting for it. The control plane brings the other nodes with it.`,
		Example:           "  localkube node start m02",
		Args:              oneNode,
		ValidArgsFunction: a.completeOneNode,
	}
	plan := a.addNodeStartFlags(cmd, waitTimeoutKey)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, options, err := plan()
		if err != nil {
			return err
		}
		return c.StartNode(cmd.Context(), args[0], options)
	}
	return cmd
}

// addNodeStartFlags gives a command some of start's settings, and returns the function that reads them.
func (a *app) addNodeStartFlags(cmd *cobra.Command, names ...string) func() (*cluster.Cluster, cluster.NodeOptions, error) {
	table := allSettings().only(names...)
	flags := table.addFlags(cmd)
	a.addEventsFlag(cmd, progress.Done.Number)
	return func() (*cluster.Cluster, cluster.NodeOptions, error) {
		asked, err := a.resolve(table, flags, nil)
		options := cluster.NodeOptions{Timeout: asked.Timeout, DeleteOnFailure: asked.DeleteOnFailure}
		if err != nil {
			return nil, options, err
		}
		c, companion, err := a.clusterWithCompanion(a.reporter())
		options.CompanionCommand = companion
		return c, options, err
	}
}

func (a *app) nodeEndingCommand(end func(*cluster.Cluster, context.Context, string, time.Duration) error, cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = oneNode, a.completeOneNode
	grace := a.addStopTimeoutFlag(cmd)
	a.addEventsFlag(cmd, singleStep)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		timeout, err := grace()
		if err != nil {
			return err
		}
		c, err := a.cluster(a.reporter())
		if err != nil {
			return err
		}
		return end(c, cmd.Context(), args[0], timeout)
	}
	return cmd
}

func newNodeListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "Print each node's name and address",
		Example: "  localkube node list -p dev",
		Args:    noArgs,
		RunE: func(*cobra.Command, []string) error {
			c, err := a.cluster(a.asideReporter())
			if err != nil {
				return err
			}
			p, err := c.Profile()
			if err != nil {
				return err
			}
			for _, node := range p.Nodes {
				if _, err := fmt.Fprintf(a.stdout, "%s\t%s\n", node.Name, node.IP); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

// oneNode refuses an empty name, which is more often an unset shell variable than the control plane.
func oneNode(cmd *cobra.Command, args []string) error {
	if len(args) == 1 && strings.TrimSpace(args[0]) != "" {
		return nil
	}
	return failure.Usage.Errorf("`%s` takes the name of one node", cmd.CommandPath()).
		WithAdvice("`localkube node list` shows the names; m02 is short for PROFILE-m02.")
}

func (a *app) completeOneNode(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeNodes(cmd, args, typed)
}
