package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/progress"
	"github.com/localkube/localkube/pkg/snapshot"
)

func newSnapshotExportCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "export NAME FILE",
		Short: "Write a snapshot to a compressed file; - is standard output",
		Long: `Write a snapshot to a compressed file, or with - to standard output.
It holds the cluster's Secrets, so the file gets mode 0600.`,
		Example:           "  localkube snapshot export base base.snapshot\n  localkube snapshot export base - | ssh lab localkube snapshot import -",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: a.completeSnapshot,
		RunE: func(cmd *cobra.Command, args []string) error {
			file := a.expandTilde(args[1])
			if err := a.checkPipedOut("a snapshot"); err != nil && file == "-" {
				return err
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
		Args:    cobra.ExactArgs(1),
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
		} else if err := a.checkPipedIn("a snapshot"); err != nil {
			return err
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
