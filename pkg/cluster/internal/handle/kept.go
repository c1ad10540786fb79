package handle

import "github.com/localkube/localkube/internal/feature/snapshot"

// Kept has the snapshots in the cluster's own folder, which localkube takes for itself.
func (c *Cluster) Kept() snapshot.Store { return snapshot.ProfileStore(c.Home, c.Name) }
