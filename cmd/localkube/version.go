package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"
)

// A release sets these with -ldflags "-X main.version=... -X main.commit=...".
var version, commit string

type buildIdentity struct {
	Commit  string `json:"commit" yaml:"commit"`
	Version string `json:"localkubeVersion" yaml:"localkubeVersion"`
}

func currentBuild() buildIdentity {
	var recorded buildIdentity
	if info, ok := debug.ReadBuildInfo(); ok {
		if info.Main.Version != "(devel)" {
			recorded.Version = info.Main.Version
		}
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				recorded.Commit = setting.Value
			}
		}
	}
	return buildIdentity{Commit: cmp.Or(commit, recorded.Commit, "unknown"), Version: cmp.Or(version, recorded.Version, "v0.0.0-dev")}
}

func newVersionCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print localkube's version",
		Example:           "  localkube version --short",
		Args:              noArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	output := addChoiceFlag(cmd, "output", "o", "form of the output", "text", "json", "yaml")
	short := cmd.Flags().Bool("short", false, "print the version alone")
	cmd.MarkFlagsMutuallyExclusive("output", "short")
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		switch build := currentBuild(); {
		case output.chosen == "json":
			err = json.NewEncoder(a.stdout).Encode(build)
		case output.chosen == "yaml":
			err = yaml.NewEncoder(a.stdout).Encode(build)
		case *short:
			_, err = fmt.Fprintln(a.stdout, build.Version)
		default:
			_, err = fmt.Fprintf(a.stdout, "localkube version: %s\ncommit: %s\n", build.Version, build.Commit)
		}
		return err
	}
	return cmd
}
