package main

import "github.com/spf13/cobra"

func nodeSettings() settingTable { return nil }

func nodeCommands(a *app) []*cobra.Command { return nil }
