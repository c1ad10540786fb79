// Package profiles holds the commands that list clusters and choose the active one.
package profiles

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/cmd/localkube/internal/cli"
	"github.com/localkube/localkube/cmd/localkube/internal/minikubejson"
	"github.com/localkube/localkube/cmd/localkube/internal/savedconfig"
	"github.com/localkube/localkube/cmd/localkube/internal/terminal"
	"github.com/localkube/localkube/internal/sys/redact"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
)

// Commands returns the commands of this group.
func Commands(a *cli.App) []*cobra.Command {
	return cli.UnderSetUp.List(newProfileCommand(a))
}

func newProfileCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "profile [NAME]",
		Short:             "Print or change the profile that commands act on",
		Example:           "  localkube profile\n  localkube profile dev\n  localkube profile list",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.CompleteProfiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return switchProfile(cmd.Context(), a, args[0])
			}
			name, err := a.ProfileName()
			if err == nil {
				_, err = fmt.Fprintln(a.Stdout, name)
			}
			return err
		},
	}
	cmd.AddCommand(newProfileListCommand(a))
	return cmd
}

func switchProfile(ctx context.Context, a *cli.App, typed string) error {
	name, err := a.ParseProfileName(typed)
	if err != nil {
		return err
	}
	home, err := a.Home()
	if err != nil {
		return err
	}
	report := a.Reporter()
	p, err := home.Load(name)
	missing := failure.Is(err, failure.GuestNotFound)
	switch {
	case missing && name != a.DefaultProfile():
		report.Warn("There is no profile %q, so nothing changed. Create it with `localkube start -p %s`.", name, name)
		return nil
	case err != nil && !missing:
		return err
	}
	switched := false
	if !missing && !p.KeepContext {
		if switched, err = a.Kubeconfig(home, name).Use(ctx, name, p.ID); err != nil {
			return err
		}
	}
	if err := a.ChangeSavedConfig(ctx, func(saved savedconfig.Values) { saved[cli.ProfileKey] = []string{name} }); err != nil {
		return err
	}
	if switched {
		report.Info("The active profile and kubectl's context are now %q", name)
	} else {
		report.Info("The active profile is now %q; kubectl's context is unchanged", name)
	}
	if override, variable := a.Variable(cli.ProfileKey); override != "" && override != name {
		report.Warn("%s=%s still wins in this shell", variable, override)
	}
	return nil
}

// listedProfile is one entry of `profile list -o json`.
type listedProfile struct {
	Name              string
	Status            string
	Config            *minikubejson.Config
	Active            bool
	ActiveKubeContext bool
	// Problem says why a profile is invalid.
	Problem string `json:",omitempty"`
	saved   *profile.Profile
}

type profileListing struct {
	Invalid []listedProfile `json:"invalid"`
	Valid   []listedProfile `json:"valid"`
}

func newProfileListCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the profiles with their state",
		Example: "  localkube profile list\n  localkube profile list -o json --light",
		Args:    cli.NoArgs,
	}
	output := cli.AddChoiceFlag(cmd, "output", "o", "form of the output", "table", "json")
	light := cmd.Flags().BoolP("light", "l", false, "do not ask the clusters for their state")
	detailed := cmd.Flags().BoolP("detailed", "d", false, "add ports and limits to the table")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		listing, err := listProfiles(cmd.Context(), a, *light)
		if err != nil {
			return err
		}
		if output.Chosen == "json" {
			return json.NewEncoder(redact.Writer{To: a.Stdout}).Encode(listing)
		}
		return printProfileTable(a, listing, *detailed)
	}
	return cmd
}

func listProfiles(ctx context.Context, a *cli.App, light bool) (profileListing, error) {
	listing := profileListing{Invalid: []listedProfile{}, Valid: []listedProfile{}}
	home, err := a.Home()
	if err != nil {
		return listing, err
	}
	names, err := home.Names()
	if err != nil {
		return listing, err
	}
	active, _ := a.ProfileName() // a bad choice of profile is no reason to hide the good ones
	current := a.Kubeconfig(home, "").CurrentContext()
	for _, name := range names {
		entry := listedProfile{Name: name, Active: name == active}
		if entry.saved, err = home.Load(name); err != nil {
			entry.Problem = failure.From(err).Line()
			listing.Invalid = append(listing.Invalid, entry)
			continue
		}
		entry.Status, entry.Config = "Skipped", minikubejson.ConfigOf(entry.saved)
		entry.ActiveKubeContext = name == current && a.Kubeconfig(home, name).Has(name, entry.saved.ID)
		listing.Valid = append(listing.Valid, entry)
	}
	if !light {
		var probes sync.WaitGroup
		for i := range listing.Valid {
			probes.Go(func() { listing.Valid[i].Status = stateName(ctx, a, listing.Valid[i].Name) })
		}
		probes.Wait()
	}
	return listing, ctx.Err()
}

func stateName(ctx context.Context, a *cli.App, name string) string {
	c, err := a.ClusterNamed(name, nil)
	if err != nil {
		return "Unknown"
	}
	nodes, err := c.Status(ctx)
	if err != nil {
		return "Unknown"
	}
	return minikubejson.NewClusterState(name, "", nodes).StatusName
}

func printProfileTable(a *cli.App, listing profileListing, detailed bool) error {
	if len(listing.Valid)+len(listing.Invalid) == 0 {
		return failure.Usage.Errorf("there are no profiles").WithAdvice("Create one with `localkube start`.")
	}
	table := terminal.NewTable(a.Stdout)
	row := func(usual, details, last string) {
		if detailed {
			usual += "\t" + details
		}
		fmt.Fprintln(table, usual+"\t"+last)
	}
	row("PROFILE\tDRIVER\tVERSION\tIP\tSTATUS\tNODES", "PORT\tHOST PORT\tCPUS\tMEMORY", "ACTIVE")
	for _, entry := range listing.Valid {
		p, address := entry.saved, "-"
		if p.ControlPlane().IP.IsValid() {
			address = p.ControlPlane().IP.String()
		}
		row(fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%d", p.Name, p.Driver, p.KubernetesConfig.KubernetesVersion, address, entry.Status, len(p.Nodes)),
			fmt.Sprintf("%d\t%d\t%s\t%s", p.ControlPlane().Port, p.HostPort, p.CPUs, p.Memory), entry.activeIn())
	}
	for _, entry := range listing.Invalid {
		row(entry.Name+"\t-\t-\t-\tInvalid\t-", "-\t-\t-\t-", entry.activeIn())
	}
	err := table.Flush()
	for _, entry := range listing.Invalid {
		a.Reporter().Warn("%s", entry.Problem)
	}
	return err
}

func (p listedProfile) activeIn() string {
	var places []string
	if p.Active {
		places = append(places, "profile")
	}
	if p.ActiveKubeContext {
		places = append(places, "kubectl")
	}
	return cmp.Or(strings.Join(places, ","), "-")
}
