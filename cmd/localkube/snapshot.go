package main

import "github.com/spf13/cobra"

func snapshotSettings() settingTable { return nil }

func snapshotCommands(a *app) []*cobra.Command { return nil }
