package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/progress"
)

func newStartCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start",
		Short: "Create a cluster, or bring one back, and wait until it works",
		Long: `Create a cluster, or bring back one that is stopped, paused or damaged, and wait
until it works. A cluster keeps its settings until a flag changes them.

Each setting can also be a LOCALKUBE_* variable or a key of the --config file.
An empty value clears a saved list.`,
		Example: `  localkube start --wait=all
  localkube start -p old --kubernetes-version=1.33 --memory=4g
  localkube start --manifests=deploy/
  localkube start --config=localkube.yaml
  localkube start --timings
  localkube start --extra-config=apiserver.v-    # drop a saved option`,
		Args: noArgs,
	}
	flags := allSettings().addFlags(cmd)
	configPath := cmd.Flags().String("config", "", "read settings from this YAML `file`")
	timings := cmd.Flags().Bool("timings", false, "end with a timeline of the steps and checks")
	a.addEventsFlag(cmd, progress.Done.Number)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		name, options, err := a.planStart(flags, *configPath)
		if err != nil {
			return err
		}
		if *timings {
			a.renderer = withTimings(a.output(), a.stdout)
		}
		c, err := a.clusterNamed(name, a.reporter())
		if err != nil {
			return err
		}
		if options.CompanionCommand, err = a.companionCommand(name); err != nil {
			return err
		}
		options.Manifests.Stdin = a.stdin
		return c.Start(cmd.Context(), options)
	}
	return cmd
}

// planStart reads and checks every setting, before anything changes.
func (a *app) planStart(flags source, configPath string) (name string, options cluster.StartOptions, err error) {
	var file source
	if path := cmp.Or(configPath, a.getenv(variableFor("config"))); path != "" {
		if file, err = readConfigFile(a.expandTilde(path)); err != nil {
			return "", options, err
		}
	}
	nameInFile := ""
	if s, _ := allSettings().find(profileKey); s.isGiven(file[profileKey]) {
		values, err := a.parse(s, file[profileKey], &options)
		if err != nil {
			return "", options, err
		}
		nameInFile = values[0]
	}
	if name, err = a.profileNameOr(nameInFile); err != nil {
		return "", options, err
	}
	options, err = a.resolve(allSettings(), flags, file)
	return name, options, err
}
