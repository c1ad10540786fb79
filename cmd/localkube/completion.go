package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

func newCompletionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print a shell's completion script",
		Example: `  source <(localkube completion bash)
  localkube completion fish > ~/.config/fish/completions/localkube.fish`,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch args[0] {
			case "bash":
				return cmd.Root().GenBashCompletionV2(a.stdout, true)
			case "zsh":
				return cmd.Root().GenZshCompletion(a.stdout)
			case "fish":
				return cmd.Root().GenFishCompletion(a.stdout, true)
			default:
				return cmd.Root().GenPowerShellCompletionWithDesc(a.stdout)
			}
		},
	}
}

func (a *app) completeProfiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	names, _ := a.profileNames()
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeNodes(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if c, err := a.cluster(nil); err == nil {
		if p, err := c.Profile(); err == nil {
			for _, node := range p.Nodes {
				names = append(names, node.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (s setting) words() []string {
	if s.shape == toggle {
		return []string{"true", "false"}
	}
	return s.suggestions
}

// complete offers a setting's usual values, and in a list goes on after the last comma.
func (s setting) complete(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	earlier := ""
	if s.shape == list {
		earlier = typed[:strings.LastIndex(typed, ",")+1]
	}
	var offers []string
	for _, word := range s.words() {
		if strings.HasPrefix(earlier+word, typed) && !slices.Contains(strings.Split(earlier, ","), word) {
			offers = append(offers, earlier+word)
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}

func completeConfigKey(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return allSettings().storable().names(), cobra.ShellCompDirectiveNoFileComp
}

func completeConfig(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return completeConfigKey(cmd, args, typed)
	}
	s, _ := allSettings().find(args[0])
	if s.isPath != nil {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return s.complete(cmd, args, typed)
}

// nearestWords borrows the rule by which cobra suggests commands.
func nearestWords(typed string, words []string) []string {
	const longest = 40
	if typed == "" || len(typed) > longest {
		return nil
	}
	parent := &cobra.Command{SuggestionsMinimumDistance: 2}
	for _, word := range words {
		parent.AddCommand(&cobra.Command{Use: word, Run: func(*cobra.Command, []string) {}})
	}
	return parent.SuggestionsFor(typed)
}
