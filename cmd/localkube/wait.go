package main

import (
	"github.com/spf13/cobra"

	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/progress"
)

func newWaitCommand(a *app) *cobra.Command {
	table := allSettings().only(waitKey, waitTimeoutKey)
	cmd := &cobra.Command{
		Use:   "wait [CHECK...]",
		Short: "Wait until a running cluster passes its checks",
		Long:  "Wait until a running cluster passes the named checks, or else those that start saved.",
		Example: `  localkube wait --wait=all --wait-timeout=2m
  localkube wait dns webhooks`,
		ValidArgsFunction: table[0].complete,
	}
	flags := table.addFlags(cmd)
	a.addEventsFlag(cmd, progress.Done.Number)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		for _, check := range args {
			if err := cmd.Flags().Set(waitKey, check); err != nil {
				return err
			}
		}
		options, err := a.resolve(table, flags, nil)
		if err != nil {
			return err
		}
		c, err := a.cluster(a.reporter())
		if err != nil {
			return err
		}
		return c.Wait(cmd.Context(), askedChecks(options), options.Timeout)
	}
	return cmd
}

// askedChecks is nil with no --wait, which means the saved checks, and empty for --wait=none.
func askedChecks(options cluster.StartOptions) []string {
	if options.Settings.Wait == nil {
		return nil
	}
	return append([]string{}, *options.Settings.Wait...)
}
