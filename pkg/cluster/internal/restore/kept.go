package restore

import (
	"context"
	"errors"
	"maps"

	"github.com/localkube/localkube/internal/feature/manifests"
	"github.com/localkube/localkube/internal/feature/snapshot"
	"github.com/localkube/localkube/internal/sys/kube"
	"github.com/localkube/localkube/pkg/cluster/internal/handle"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/kverify/readiness"
	"github.com/localkube/localkube/pkg/profile"
)

// The snapshots in a profile's folder.
const (
	// newState is the cluster as it was when it was made, or last reset by a reboot.
	newState = "new"
	// target is that of a rewind which is under way, and may be deleted from the store meanwhile.
	target = "rewinding"
)

// Source is a running cluster as a snapshot is taken of it.
func Source(c *handle.Cluster, running *handle.Instance) snapshot.Source {
	source := snapshot.Source{Profile: running.Profile, Progress: c.Report}
	for _, node := range running.Nodes {
		source.Nodes = append(source.Nodes, node.Machine)
	}
	return source
}

// WholeSource is Source with what a snapshot of a cluster in use also holds.
func WholeSource(c *handle.Cluster, running *handle.Instance) (_ snapshot.Source, err error) {
	source := Source(c, running)
	source.Ready = func(ctx context.Context, version string) ([]kube.Ref, error) {
		return readiness.ReadyWorkloads(ctx, c.RESTConfig(running.Profile), version)
	}
	if source.Applied, err = c.Applied().Read(); errors.Is(err, manifests.ErrDamagedRecord) {
		err = nil
	}
	return source, err
}

// KeepNewState saves what a reset can rewind to. The cluster must be new and work.
func KeepNewState(ctx context.Context, c *handle.Cluster, running *handle.Instance) error {
	return c.Kept().SaveNew(ctx, newState, Source(c, running))
}

// OpenNewState returns nil unless a new cluster with this profile would be like the one that was kept.
func OpenNewState(c *handle.Cluster, p *profile.Profile) *snapshot.Snapshot {
	found, err := c.Kept().Open(newState)
	if err != nil {
		return nil
	}
	if found.CheckFit(p) != nil || !maps.Equal(found.Settings.Addons, p.Addons) {
		_ = found.Close() // it was only read
		return nil
	}
	return found
}

// DecideRewind binds the cluster to end up in a snapshot's state, or with none in a new cluster's.
func (j *Journal) DecideRewind(ctx context.Context, c *handle.Cluster, to *snapshot.Snapshot) error {
	if to == nil {
		return j.Note(c, Journal{Phase: Rewinding})
	}
	if err := c.Kept().Keep(ctx, target, to); err != nil {
		return err
	}
	return j.Note(c, Journal{Phase: Rewinding, Snapshot: to.Name})
}

// OpenTarget returns the snapshot of a rewind that was cut short.
func (j *Journal) OpenTarget(c *handle.Cluster) (*snapshot.Snapshot, error) {
	found, err := c.Kept().Open(target)
	if err != nil {
		return nil, failure.HostSnapshot.Errorf("cluster %q is half way to snapshot %q: %w", c.Name, j.Snapshot, err).
			WithAdvice("Restore a snapshot, or run `localkube reset -p %s`.", c.Name)
	}
	found.Name = j.Snapshot
	return found, nil
}

func dropTarget(c *handle.Cluster) error {
	if err := c.Kept().Delete(target); !failure.Is(err, failure.HostPathMissing) {
		return err
	}
	return nil
}

// EndRewind brings what this machine knows of the cluster's content in line with the state that it now has.
func (c Change) EndRewind(to *snapshot.Snapshot) error {
	var err error
	if p := c.Running.Profile; !maps.Equal(p.Addons, to.Settings.Addons) {
		p.Addons = maps.Clone(to.Settings.Addons)
		err = c.Cluster.Home.Save(p)
	}
	if err := errors.Join(err, c.Cluster.Applied().Write(to.Applied)); err != nil {
		return err
	}
	return c.Journal.Note(c.Cluster, Journal{})
}
