package main

import "github.com/spf13/cobra"

func accessSettings() settingTable { return nil }

func accessCommands(a *app) []*cobra.Command { return nil }
