package main

import (
	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/profile"
)

// hostSettings are those of the drivers that run nodes on another machine.
func hostSettings() settingTable {
	type options = cluster.StartOptions
	return settingTable{
		{name: "ssh-ip-address", usage: "the host's name or address, for the ssh driver",
			apply: func(o *options, v []string) error {
				return store(&o.Settings.Host.SSHAddress, profile.ParseHostAddress, v[0])
			}},
		{name: "ssh-user", usage: "root, or a user with sudo, for the ssh driver (default root)",
			apply: func(o *options, v []string) error { o.Settings.Host.SSHUser = &v[0]; return nil }},
		{name: "ssh-key", usage: "the private key, for the ssh driver (default: the agent and ~/.ssh/id_*)", isPath: alwaysPath,
			apply: func(o *options, v []string) error { o.Settings.Host.SSHKey = &v[0]; return nil }},
		{name: "ssh-port", usage: "the host's port, for the ssh driver (default 22)",
			apply: func(o *options, v []string) error { return store(&o.Settings.Host.SSHPort, profile.ParseSSHPort, v[0]) }},
		{name: "vm-image", usage: "a cloud image to boot, for the qemu driver (default: Debian's)", isPath: alwaysPath,
			apply: func(o *options, v []string) error { o.Settings.Host.VMImage = &v[0]; return nil }},
		{name: "disk-size", usage: "the VM's disk, for the qemu driver (default 20g)", suggestions: []string{"20g", "50g"},
			apply: func(o *options, v []string) error {
				return store(&o.Settings.Host.DiskSize, profile.ParseDiskSize, v[0])
			}},
		{name: "qemu-accel", usage: "auto, kvm, hvf, whpx, or tcg to emulate (default auto)", suggestions: []string{"auto", "kvm", "hvf", "whpx", "tcg"},
			apply: func(o *options, v []string) error {
				return store(&o.Settings.Host.Accelerator, profile.ParseAccelerator, v[0])
			}},
		{name: "machine-opt", shape: repeated, usage: "key=value for the plugin of a machine:NAME driver",
			apply: func(o *options, v []string) error {
				added, err := parseEach(v, profile.ParseMachineOption)
				o.Settings.Host.MachineOptions = append(o.Settings.Host.MachineOptions, added...)
				return err
			}},
	}
}
