package settings

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/cmd/localkube/internal/cli"
	"github.com/localkube/localkube/cmd/localkube/internal/kindconfig"
	"github.com/localkube/localkube/cmd/localkube/internal/kindstart"
	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/failure"
)

// NativeRoot returns the --native-root of the environment or of `config set`, if there is one.
func NativeRoot(a *cli.App) (string, error) {
	saved, _ := a.SavedConfig() // a damaged file names none, and must not keep --purge from removing it
	options, err := resolve(a, []string{"native-root"}, nil, nil, saved)
	if given := options.Settings.Over(options.Defaults).NativeRoot; err == nil && given != nil {
		return *given, nil
	}
	return "", err
}

// AskedChecks is nil with no --wait, which means the saved checks, and empty for --wait=none.
func AskedChecks(options cluster.StartOptions) []string {
	if options.Settings.Wait == nil {
		return nil
	}
	return append([]string{}, *options.Settings.Wait...)
}

// planStart reads and checks every setting, before anything changes.
func planStart(a *cli.App, flags source, configPath string) (start Start, err error) {
	var file configFile
	path := cmp.Or(configPath, a.Getenv(cli.VariableFor("config")))
	if path != "" {
		if file, err = readConfigFile(a, path); err != nil {
			return start, err
		}
	}
	nameInFile := ""
	if s, _ := All(a).Find(cli.ProfileKey); file.keys[cli.ProfileKey].countsFor(s) {
		values, err := Parse(a, s, file.keys[cli.ProfileKey])
		if err != nil {
			return start, err
		}
		nameInFile = values[0]
	}
	if start.Name, err = a.ProfileNameOr(nameInFile); err != nil {
		return start, err
	}
	version, _ := All(a).Find("kubernetes-version")
	start.versionIsFlag = flags[version.Name].countsFor(version)
	options := &start.Options
	if *options, err = read(a, All(a).Names(), flags, file.keys); err != nil {
		return start, err
	}
	if path == "-" && slices.Contains(options.Manifests.Paths, "-") {
		return start, failure.Usage.Errorf("--config and --manifests cannot both be standard input").WithAdvice("Put one of them in a file.")
	}
	if options.Settings = options.Settings.Over(file.nested); file.nested.NodeSpecs != nil || file.kind != nil {
		options.Defaults.Nodes = nil
	}
	if start.kind = file.kind; file.kind != nil {
		options.Defaults = kindconfig.Defaults(options.Settings.Over(options.Defaults)).Over(options.Defaults)
	}
	return start, nil
}

// Start is what a command line asks of start.
type Start struct {
	Name    string
	Options cluster.StartOptions
	kind    *kindconfig.Config
	// Only the flag changes a cluster's version. A variable or a file may be stale, or meant for another cluster.
	versionIsFlag bool
}

// Run starts the cluster.
func (s Start) Run(ctx context.Context, c *cluster.Cluster) error {
	if s.Options.ChangeVersion = s.versionIsFlag; s.kind != nil {
		return kindstart.Run(ctx, *s.kind, c, s.Options)
	}
	return c.Start(ctx, s.Options)
}

// WithoutFlags returns the settings of the environment and of `config set`, apart from those that are for one run of start.
func WithoutFlags(a *cli.App) (cluster.StartOptions, error) {
	return read(a, All(a).Storable().Names(), nil, nil)
}

// AddFlags gives a command the named settings, and returns the function that reads them from every source.
func AddFlags(a *cli.App, cmd *cobra.Command, names ...string) func() (cluster.StartOptions, error) {
	flags := addFlags(cmd, All(a).Only(names...))
	return func() (cluster.StartOptions, error) { return read(a, names, flags, nil) }
}

// AddStartFlags gives a command every setting and --config. The function reads them.
func AddStartFlags(a *cli.App, cmd *cobra.Command) func() (Start, error) {
	flags := addFlags(cmd, All(a))
	configPath := cmd.Flags().String("config", "", "read settings from this YAML `file`, localkube's or kind's; - is standard input")
	return func() (Start, error) { return planStart(a, flags, *configPath) }
}

func read(a *cli.App, names []string, flags, file source) (cluster.StartOptions, error) {
	saved, err := a.SavedConfig()
	if err != nil {
		return cluster.StartOptions{}, err
	}
	return resolve(a, names, flags, file, saved)
}
