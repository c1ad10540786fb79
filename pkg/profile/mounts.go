package profile

// Mount is a folder of the host that every node sees.
type Mount struct {
	Host, Node string
	ReadOnly   bool `json:",omitempty"`
}
