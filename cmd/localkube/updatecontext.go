package main

import "github.com/spf13/cobra"

func newUpdateContextCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "update-context",
		Short:   "Write a cluster's kubeconfig entries again",
		Example: "  localkube update-context\n  KUBECONFIG=ci.yaml localkube update-context -p ci",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.cluster(a.reporter())
			if err != nil {
				return err
			}
			changed, err := c.UpdateContext(cmd.Context())
			switch {
			case err != nil:
			case changed:
				a.reporter().Info("Updated the kubeconfig")
			default:
				a.reporter().Info("The kubeconfig is up to date")
			}
			return err
		},
	}
}
