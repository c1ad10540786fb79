package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/failure"
)

func newDeleteCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "delete",
		Short:             "Delete a cluster with all its data",
		Example:           "  localkube delete -p dev\n  localkube delete --all --purge",
		Args:              noArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	all := cmd.Flags().Bool("all", false, "delete every cluster")
	purge := cmd.Flags().Bool("purge", false, "also remove cached images and saved defaults")
	forget := cmd.Flags().Bool("forget", false, "drop a cluster whose remote host or plugin is gone for good")
	a.addEventsFlag(cmd, singleStep)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		if *purge && !*all {
			if err := a.checkNoOtherProfile(); err != nil {
				return err
			}
		}
		err := a.forEachCluster(ctx, *all, func(name string, c *cluster.Cluster) error {
			if err := c.DeleteWith(ctx, cluster.DeleteOptions{Prune: *purge, Forget: *forget}); err != nil {
				return err
			}
			return a.forgetActiveProfile(ctx, name)
		})
		if err != nil || !*purge {
			return err
		}
		return a.purge(ctx)
	}
	return cmd
}

func (a *app) checkNoOtherProfile() error {
	name, err := a.profileName()
	if err != nil {
		return err
	}
	names, err := a.profileNames()
	if others := slices.DeleteFunc(names, func(other string) bool { return other == name }); len(others) > 0 {
		return failure.Usage.Errorf("--purge would remove what other clusters need: %s", strings.Join(others, ", ")).
			WithAdvice("Add --all to delete them too, or leave out --purge.")
	}
	return err
}

func (a *app) forgetActiveProfile(ctx context.Context, name string) error {
	// A damaged file names no profile, and must not fail a delete.
	if saved, _ := a.savedConfig(); saved.text(profileKey) != name {
		return nil
	}
	return a.changeSavedConfig(ctx, func(saved savedConfig) { delete(saved, profileKey) })
}

func (a *app) purge(ctx context.Context) error {
	home, err := a.home()
	if err != nil {
		return err
	}
	nativeRoot, err := a.nativeRoot()
	if err != nil {
		return err
	}
	if err := cluster.Purge(ctx, home, nativeRoot); err != nil {
		return err
	}
	a.reporter().Info("Removed localkube's files from %s", home)
	return nil
}
