package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"runtime/debug"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"
)

// A release sets these with -ldflags "-X main.version=... -X main.commit=...".
var version, commit string

type buildIdentity struct {
	Commit  string `json:"commit" yaml:"commit"`
	Version string `json:"localkubeVersion" yaml:"localkubeVersion"`
	// MinikubeVersion is set under that name.
	MinikubeVersion string `json:"minikubeVersion,omitempty" yaml:"minikubeVersion,omitempty"`
}

func currentBuild() buildIdentity {
	var recorded buildIdentity
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = recordedIn(info)
	}
	return buildIdentity{Commit: cmp.Or(commit, recorded.Commit, "unknown"), Version: cmp.Or(version, recorded.Version, "v0.0.0-dev")}
}

// recordedIn reads what Go noted. `go install` notes no commit, but an untagged version ends in one.
func recordedIn(info *debug.BuildInfo) (recorded buildIdentity) {
	if info.Main.Version != "(devel)" {
		recorded.Version = info.Main.Version
	}
	if match := regexp.MustCompile(`\d{14}-([0-9a-f]{12})$`).FindStringSubmatch(recorded.Version); match != nil {
		recorded.Commit = match[1]
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			recorded.Commit = setting.Value
		}
	}
	return recorded
}

func (a *app) build() buildIdentity {
	build := currentBuild()
	if a.asMinikube {
		build.MinikubeVersion = minikubeVersion
	}
	return build
}

// short is the version that goes with the name by which the program was called.
func (b buildIdentity) short() string { return cmp.Or(b.MinikubeVersion, b.Version) }

// newUpdateCheckCommand exists because editors run it, and take any other answer for a broken installation.
func newUpdateCheckCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "update-check",
		Short:   "Print this version as both the current and the latest; no server is asked",
		Example: "  localkube update-check",
		Hidden:  true,
		Args:    noArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintf(a.stdout, "CurrentVersion: %[1]s\nLatestVersion: %[1]s\n", a.build().short())
			return err
		},
	}
}

func newVersionCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print localkube's version",
		Example: "  localkube version --short",
		Args:    noArgs,
	}
	output := addChoiceFlag(cmd, "output", "o", "form of the output", "text", "json", "yaml")
	short := cmd.Flags().Bool("short", false, "print the version alone")
	cmd.MarkFlagsMutuallyExclusive("output", "short")
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		switch build := a.build(); {
		case output.chosen == "json":
			err = json.NewEncoder(a.stdout).Encode(build)
		case output.chosen == "yaml":
			err = yaml.NewEncoder(a.stdout).Encode(build)
		case *short:
			_, err = fmt.Fprintln(a.stdout, build.short())
		case a.asMinikube:
			_, err = fmt.Fprintf(a.stdout, "minikube version: %s\ncommit: %s\nlocalkube version: %s\n", build.MinikubeVersion, build.Commit, build.Version)
		default:
			_, err = fmt.Fprintf(a.stdout, "localkube version: %s\ncommit: %s\n", build.Version, build.Commit)
		}
		return err
	}
	return cmd
}
