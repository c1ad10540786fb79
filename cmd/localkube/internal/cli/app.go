// Package cli is what every command stands on: the streams, the chosen profile, help, and how a failure is told.
package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/cmd/localkube/internal/render"
	"github.com/localkube/localkube/cmd/localkube/internal/savedconfig"
	"github.com/localkube/localkube/internal/sys/homedir"
	"github.com/localkube/localkube/internal/sys/statefolder"
	"github.com/localkube/localkube/pkg/kubeconfig"
	"github.com/localkube/localkube/pkg/profile"
)

// The settings that every command, or every command that waits, has.
const ProfileKey, WaitTimeoutKey = "profile", "wait-timeout"

// App is one run of the program: its streams, its environment and its global flags.
type App struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string
	// StampedVersion and StampedCommit are what a release was linked with.
	StampedVersion, StampedCommit string
	// AsMinikube is set under that name, and variableInUse then says which of two variables counts.
	AsMinikube    bool
	variableInUse func(name string) string

	ProfileFlag string
	logging     logOptions
	// JSON turns progress and failures into events, of which the last step has the number lastStep.
	JSON     bool
	lastStep int
	renderer render.Renderer
	// onFailure holds what a command has yet to print if it fails, even over a mistake in its flags.
	onFailure map[*cobra.Command]func()
	// started tells a command's own failures from mistakes on the command line.
	started bool
}

func (a *App) Home() (profile.Home, error) {
	folder, err := statefolder.Find(a.Getenv)
	return profile.Home(folder), err
}

func (a *App) ExpandTilde(path string) string { return homedir.Expand(path, a.Getenv) }

func (a *App) Kubeconfig(home profile.Home, name string) kubeconfig.Files {
	return kubeconfig.Resolve(a.Getenv("KUBECONFIG"), homedir.Of(a.Getenv)).ForProfile(home.Dir(name))
}

func (a *App) SavedConfig() (savedconfig.Values, error) {
	home, err := a.Home()
	if err != nil {
		return nil, err
	}
	return savedconfig.Read(home)
}

func (a *App) ChangeSavedConfig(ctx context.Context, change func(savedconfig.Values)) error {
	home, err := a.Home()
	if err != nil {
		return err
	}
	return savedconfig.Change(ctx, home, change)
}
