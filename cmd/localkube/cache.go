package main

import "github.com/spf13/cobra"

func newCacheCommand(a *app) *cobra.Command {
	return &cobra.Command{Use: "cache", Short: "Show and drop what localkube keeps to start sooner", Example: "  localkube cache list"}
}
