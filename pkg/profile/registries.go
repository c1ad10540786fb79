package profile

// Registries says how containerd reaches image registries.
type Registries struct {
	Mirrors  []string `json:",omitempty"`
	Insecure []string `json:",omitempty"`
}
