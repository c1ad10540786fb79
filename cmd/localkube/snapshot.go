package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/progress"
	"github.com/localkube/localkube/pkg/snapshot"
)

func snapshotSettings() settingTable {
	return settingTable{{name: "from-snapshot", reach: ofOneRun, usage: "make the new cluster a clone of this snapshot, with keys of its own",
		apply: func(o *cluster.StartOptions, v []string) error {
			o.FromSnapshot = snapshotName(v[0])
			return snapshot.ValidateName(o.FromSnapshot)
		}}}
}

// snapshotName ignores letter case, as some file systems do.
func snapshotName(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

func snapshotCommands(a *app) []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot",
		Short: "Save a cluster's objects, volumes and images, and get back to them",
		Long: `Save a cluster's objects, volumes and images, and get back to them.
All profiles share the snapshots, which outlive ` + "`delete`" + `. They hold the cluster's Secrets.`,
		Example: `  localkube snapshot save base
  localkube snapshot restore base
  localkube start -p second --from-snapshot base`,
	}
	cmd.AddCommand(newSnapshotSaveCommand(a), newSnapshotRestoreCommand(a), newSnapshotListCommand(a),
		newSnapshotDeleteCommand(a), newSnapshotExportCommand(a), newSnapshotImportCommand(a))
	return []*cobra.Command{cmd, newResetCommand(a)}
}

// arguments refuses any other number of arguments than are named.
func arguments(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == len(names) {
			return nil
		}
		return failure.Usage.Errorf("`%s` takes %s, and got %q", cmd.CommandPath(), strings.Join(names, " and "), args).
			WithAdvice("For example: %s", strings.TrimSpace(strings.SplitN(cmd.Example, "\n", 2)[0]))
	}
}

func (a *app) snapshots() (snapshot.Store, error) {
	home, err := a.home()
	return snapshot.NewStore(home), err
}

func (a *app) completeSnapshot(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 && cmd.Name() == "export" {
		return nil, cobra.ShellCompDirectiveDefault
	}
	var names []string
	if store, err := a.snapshots(); err == nil && (len(args) == 0 || cmd.Name() == "delete") {
		names, _ = store.Names() // a shell has no place for the error
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func newSnapshotSaveCommand(a *app) *cobra.Command {
	table := allSettings().only(waitTimeoutKey)
	cmd := &cobra.Command{
		Use:               "save NAME",
		Short:             "Save a running cluster; its pods stand still meanwhile",
		Example:           "  localkube snapshot save base\n  localkube snapshot save base -p dev --force",
		Args:              arguments("NAME"),
		ValidArgsFunction: a.completeSnapshot,
	}
	flags := table.addFlags(cmd)
	force := cmd.Flags().Bool("force", false, "replace a snapshot of that name")
	a.addEventsFlag(cmd, singleStep)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		settings, err := a.resolve(table, flags, nil)
		if err != nil {
			return err
		}
		c, err := a.cluster(a.reporter())
		if err != nil {
			return err
		}
		return c.SaveSnapshot(cmd.Context(), snapshotName(args[0]), cluster.SaveOptions{Replace: *force, Timeout: settings.Timeout})
	}
	return cmd
}

func newSnapshotRestoreCommand(a *app) *cobra.Command {
	return a.replacingState(&cobra.Command{
		Use:   "restore NAME",
		Short: "Replace a cluster's state with a snapshot's, and wait until it works",
		Long: `Replace a cluster's objects, volumes and images with a snapshot's, and wait until it works.
The cluster keeps its keys and its address, and mounted folders are left alone.`,
		Example:           "  localkube snapshot restore base\n  localkube snapshot restore base --wait=all",
		Args:              arguments("NAME"),
		ValidArgsFunction: a.completeSnapshot,
	}, func(ctx context.Context, c *cluster.Cluster, args []string, options cluster.RestoreOptions) error {
		return c.RestoreSnapshot(ctx, snapshotName(args[0]), options)
	})
}

func newResetCommand(a *app) *cobra.Command {
	return a.replacingState(&cobra.Command{
		Use:   "reset",
		Short: "Drop a cluster's objects and volumes, and keep its images",
		Long: `Return a cluster to the state of a new one, and wait until it works. Its objects and
volumes are lost. Its images, settings, add-ons, keys and mounted folders stay.`,
		Example:           "  localkube reset\n  localkube reset -p dev --wait=all",
		Args:              noArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, c *cluster.Cluster, _ []string, options cluster.RestoreOptions) error {
		return c.Reset(ctx, options)
	})
}

// replacingState gives a command the flags and the set-up that restore and reset share.
func (a *app) replacingState(cmd *cobra.Command, replace func(context.Context, *cluster.Cluster, []string, cluster.RestoreOptions) error) *cobra.Command {
	table := allSettings().only(waitKey, waitTimeoutKey)
	flags := table.addFlags(cmd)
	a.addEventsFlag(cmd, progress.Done.Number)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		settings, err := a.resolve(table, flags, nil)
		if err != nil {
			return err
		}
		options := cluster.RestoreOptions{Timeout: settings.Timeout}
		if checks := settings.Settings.Wait; checks != nil {
			options.Checks = append([]string{}, *checks...) // nil would mean the saved ones
		}
		name, err := a.profileName()
		if err != nil {
			return err
		}
		if options.CompanionCommand, err = a.companionCommand(name); err != nil {
			return err
		}
		c, err := a.clusterNamed(name, a.reporter())
		if err != nil {
			return err
		}
		return replace(cmd.Context(), c, args, options)
	}
	return cmd
}

// listedSnapshot is an entry of `snapshot list -o json`. One that cannot be read has only Name and Problem.
type listedSnapshot struct {
	Name              string
	Profile           string    `json:",omitempty"`
	KubernetesVersion string    `json:",omitempty"`
	Nodes             int       `json:",omitempty"`
	Size              int64     `json:",omitempty"`
	Created           time.Time `json:",omitzero"`
	Problem           string    `json:",omitempty"`
}

func describeSnapshot(store snapshot.Store, name string) listedSnapshot {
	s, err := store.Open(name)
	if err != nil {
		return listedSnapshot{Name: name, Problem: err.Error()}
	}
	defer s.Close()
	return listedSnapshot{Name: name, Profile: s.Profile, KubernetesVersion: s.Settings.KubernetesVersion, Nodes: len(s.Nodes), Size: s.Size, Created: s.Created}
}

func newSnapshotListCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "list",
		Aliases:           []string{"ls"},
		Short:             "List the snapshots of all profiles",
		Example:           "  localkube snapshot list\n  localkube snapshot list -o json",
		Args:              noArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	output := addChoiceFlag(cmd, "output", "o", "form of the list", "table", "json")
	cmd.RunE = func(*cobra.Command, []string) error {
		store, err := a.snapshots()
		if err != nil {
			return err
		}
		names, err := store.Names()
		if err != nil {
			return err
		}
		listed := []listedSnapshot{}
		for _, name := range names {
			listed = append(listed, describeSnapshot(store, name))
		}
		if output.chosen == "json" {
			return json.NewEncoder(a.stdout).Encode(listed)
		}
		return a.printSnapshots(listed)
	}
	return cmd
}

func (a *app) printSnapshots(listed []listedSnapshot) error {
	report := a.asideReporter()
	if len(listed) == 0 {
		report.Info("There are no snapshots; `localkube snapshot save NAME` makes one")
		return nil
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tPROFILE\tKUBERNETES\tNODES\tSIZE\tCREATED")
	for _, s := range listed {
		if s.Problem != "" {
			report.Warn("%s", s.Problem)
			fmt.Fprintf(table, "%s\t-\t-\t-\t-\t-\n", s.Name)
			continue
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%.1f MB\t%s\n", s.Name, s.Profile, s.KubernetesVersion, s.Nodes, float64(s.Size)/1e6, s.Created.Local().Format(time.DateTime))
	}
	return table.Flush()
}

func newSnapshotDeleteCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "delete NAME...",
		Aliases:           []string{"rm"},
		Short:             "Delete snapshots; clusters made from them are not affected",
		Example:           "  localkube snapshot delete base",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeSnapshot,
		RunE: func(_ *cobra.Command, names []string) error {
			store, err := a.snapshots()
			if err != nil {
				return err
			}
			var failures []error
			for _, name := range names {
				err := store.Delete(snapshotName(name))
				if failures = append(failures, err); err == nil {
					a.reporter().Info("Deleted snapshot %q", snapshotName(name))
				}
			}
			return errors.Join(failures...)
		},
	}
}

func newSnapshotExportCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "export NAME FILE",
		Short: "Write a snapshot to a compressed file; - is standard output",
		Long: `Write a snapshot to a compressed file, or with - to standard output.
It holds the cluster's Secrets, so the file gets mode 0600.`,
		Example:           "  localkube snapshot export base base.snapshot\n  localkube snapshot export base - | ssh lab localkube snapshot import -",
		Args:              arguments("NAME", "FILE"),
		ValidArgsFunction: a.completeSnapshot,
		RunE: func(cmd *cobra.Command, args []string) error {
			file := a.expandTilde(args[1])
			if file == "-" && isTerminal(a.stdout) {
				return failure.Usage.Errorf("standard output is a terminal").WithAdvice("Name a file, or pipe the snapshot to another command.")
			}
			store, err := a.snapshots()
			if err != nil {
				return err
			}
			s, err := store.Open(snapshotName(args[0]))
			if err != nil {
				return err
			}
			defer s.Close()
			if file == "-" {
				return s.Export(cmd.Context(), a.stdout)
			}
			a.reporter().Step(progress.Artifacts, "Exporting snapshot %q", s.Name)
			if err := s.ExportFile(cmd.Context(), file); err != nil {
				return err
			}
			a.reporter().Step(progress.Done, "Wrote %s, which holds the cluster's Secrets", file)
			return nil
		},
	}
}

func newSnapshotImportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "import FILE",
		Short:   "Check an exported snapshot and add it; - is standard input",
		Example: "  localkube snapshot import base.snapshot\n  localkube snapshot import base.snapshot --name=nightly --force",
		Args:    arguments("FILE"),
	}
	name := cmd.Flags().String("name", "", "the name to give it (default: the one that it was saved under)")
	force := cmd.Flags().Bool("force", false, "replace a snapshot of that name")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		store, err := a.snapshots()
		if err != nil {
			return err
		}
		options, stream := snapshot.ImportOptions{Source: "standard input", Name: snapshotName(*name), Replace: *force}, a.stdin
		if args[0] != "-" {
			file, err := os.Open(a.expandTilde(args[0]))
			if err != nil {
				return failure.HostPathMissing.Errorf("%w", err).WithAdvice("Give a file that `localkube snapshot export` wrote.")
			}
			defer file.Close()
			options.Source, stream = args[0], file
		} else if isTerminal(a.stdin) {
			return failure.Usage.Errorf("standard input is a terminal, not a snapshot").WithAdvice("Name a file, or pipe a snapshot in.")
		}
		a.reporter().Step(progress.Artifacts, "Reading %s", options.Source)
		imported, err := store.Import(cmd.Context(), stream, options)
		if err != nil {
			return err
		}
		a.reporter().Step(progress.Done, "Imported snapshot %q", imported)
		return nil
	}
	return cmd
}
