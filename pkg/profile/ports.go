package profile

// Port is a port of the user's machine that leads to one of the control plane node.
type Port struct{}
