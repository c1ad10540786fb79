package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newIPCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ip",
		Short:   "Print a node's address",
		Example: `  curl "http://$(localkube ip):30080/"`,
		Args:    noArgs,
	}
	node := a.addNodeFlag(cmd, "n", "the node (default: the control plane)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := a.cluster(a.asideReporter())
		if err != nil {
			return err
		}
		address, err := c.IP(cmd.Context(), *node)
		if err == nil {
			_, err = fmt.Fprintln(a.stdout, address)
		}
		return err
	}
	return cmd
}
