package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/pkg/cluster"
)

func newCacheCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cache",
		Short: "Show and drop what is kept to make clusters sooner",
		Long: `The first cluster from a node image leaves its files and its pod images unpacked,
for later clusters. Node images themselves are under ` + "`localkube node-image`.",
		Example: "  localkube cache list\n  localkube cache prune",
	}
	cmd.AddCommand(newCacheListCommand(a), &cobra.Command{
		Use:     "prune",
		Short:   "Drop all that no node needs; the next start makes it again",
		Example: "  localkube cache prune",
		Args:    noArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.pruneCaches(cmd.Context()) },
	})
	return cmd
}

func newCacheListCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List what is kept", Example: "  localkube cache list -o json", Args: noArgs}
	output := addChoiceFlag(cmd, "output", "o", "form of the list", "table", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		root, err := a.nativeRoot()
		if err != nil {
			return err
		}
		caches, err := cluster.Caches(cmd.Context(), root)
		if err != nil {
			return err
		}
		if output.chosen == "json" {
			return json.NewEncoder(a.stdout).Encode(append([]cluster.Cache{}, caches...))
		}
		table := newTable(a.stdout)
		fmt.Fprintln(table, "DRIVER\tHOLDS\tSIZE\tIN USE\tLOCATION")
		for _, cache := range caches {
			fmt.Fprintf(table, "%s\t%s\t%s\t%t\t%s\n", cache.Driver, cache.Holds, megabytes(cache.Bytes), cache.InUse, cache.Location)
		}
		return table.Flush()
	}
	return cmd
}

func (a *app) pruneCaches(ctx context.Context) error {
	root, err := a.nativeRoot()
	if err != nil {
		return err
	}
	caches, err := cluster.Caches(ctx, root)
	if err != nil {
		return err
	}
	if err := cluster.PruneCaches(ctx, root); err != nil {
		return err
	}
	if !slices.ContainsFunc(caches, func(cache cluster.Cache) bool { return !cache.InUse }) {
		a.reporter().Info("Nothing to drop")
	}
	for _, cache := range caches {
		if cache.InUse {
			a.reporter().Info("Kept %s, which a node uses", cache.Location)
		} else {
			a.reporter().Info("Dropped %s (%s)", cache.Location, megabytes(cache.Bytes))
		}
	}
	return nil
}

// nativeRoot returns the --native-root of the environment or of `config set`, if there is one.
func (a *app) nativeRoot() (string, error) {
	table := allSettings().only(nativeRootKey)
	saved, _ := a.savedConfig() // a damaged file names none, and must not keep --purge from removing it
	options, err := a.resolveFrom(table, a.fromEnvironment(table), saved.source())
	if given := options.Settings.Over(options.Defaults).NativeRoot; err == nil && given != nil {
		return *given, nil
	}
	return "", err
}
