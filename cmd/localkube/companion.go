package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/profile"
	"github.com/localkube/localkube/pkg/progress"
)

// companionCommand is how start runs this program again as a cluster's companion.
func (a *app) companionCommand(name string) ([]string, error) {
	home, err := a.home()
	if err != nil {
		return nil, err
	}
	program, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("finding this program, to run it as the companion: %w", err)
	}
	return []string{program, "companion", string(home), name}, nil
}

// clusterWithCompanion is cluster for a command that may have to start the companion.
func (a *app) clusterWithCompanion(report progress.Reporter) (c *cluster.Cluster, command []string, err error) {
	name, err := a.profileName()
	if err != nil {
		return nil, nil, err
	}
	if command, err = a.companionCommand(name); err != nil {
		return nil, nil, err
	}
	c, err = a.clusterNamed(name, report)
	return c, command, err
}

func newCompanionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "companion STATE-FOLDER PROFILE",
		Short:   "Run a cluster's companion; start does this for you",
		Example: "  localkube companion ~/.localkube localkube",
		Hidden:  true,
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := cluster.New(cluster.Options{Home: profile.Home(args[0]), Name: args[1]})
			if err != nil {
				return err
			}
			return c.RunCompanion(cmd.Context())
		},
	}
}

func newTunnelCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "tunnel",
		Short:   "Not needed: LoadBalancers get their addresses by themselves",
		Example: "  localkube tunnel",
		Args:    noArgs,
		RunE: func(*cobra.Command, []string) error {
			a.reporter().Info("A tunnel is not needed: each LoadBalancer Service gets an address that works from this machine. See `localkube service list`.")
			return nil
		},
	}
}
