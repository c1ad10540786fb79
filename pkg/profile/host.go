package profile

// Host holds the settings of the drivers that run nodes on another machine.
type Host struct {
	// SSHAddress is a name or an address. Without SSHKey, the agent and the usual key files are tried.
	SSHAddress string `json:",omitempty"`
	SSHPort    int    `json:",omitempty"`
	SSHUser    string `json:",omitempty"`
	SSHKey     string `json:",omitempty"`
	// PinnedKey is the host's public key as first seen, in the form of an authorized_keys line.
	PinnedKey string `json:",omitempty"`

	// VMImage is the absolute path of the disk image that the VM is made from. Empty means Debian's.
	VMImage string `json:",omitempty"`
	// DiskSize is in MiB. Zero means the default.
	DiskSize int `json:",omitempty"`
	// Accelerator is kvm, hvf, whpx or tcg. Empty means the best that works.
	Accelerator string `json:",omitempty"`

	// MachineOptions often hold a cloud's credentials, so only the plugin's own file keeps them.
	MachineOptions []MachineOption `json:"-"`
}

// MachineOption is one --machine-opt value.
type MachineOption struct{ Key, Value string }
