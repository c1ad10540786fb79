// Package midupgrade stands by a cluster whose upgrade has not ended: the state that it can return to, and the ways out.
package midupgrade

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/localkube/localkube/internal/feature/snapshot"
	"github.com/localkube/localkube/internal/sys/atomicfile"
	"github.com/localkube/localkube/pkg/cluster/internal/handle"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
)

// beforeUpgrade is the snapshot in a profile's folder that an upgrade can return to.
const beforeUpgrade = "before-upgrade"

// KeepSave saves that snapshot.
func KeepSave(ctx context.Context, c *handle.Cluster, source snapshot.Source) error {
	_, err := c.Kept().Save(ctx, beforeUpgrade, true, source)
	return err
}

// OpenSave opens and verifies it. The caller closes it.
func OpenSave(ctx context.Context, c *handle.Cluster) (*snapshot.Snapshot, error) {
	found, err := c.Kept().Open(beforeUpgrade)
	if err == nil {
		if err = found.VerifyState(ctx); err == nil {
			return found, nil
		}
		_ = found.Close() // it was only read
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, fmt.Errorf("%w: %w", errSaveLost, failure.HostSnapshot.Wrap(err))
}

var errSaveLost = errors.New("the state from before the upgrade cannot be read")

func beforeUpgradeFile(c *handle.Cluster) string { return c.File(beforeUpgrade + ".snapshot") }

// HasSave reports whether it is there.
func HasSave(c *handle.Cluster) bool {
	_, err := os.Stat(beforeUpgradeFile(c))
	return err == nil
}

// DropSave removes it, if it is there.
func DropSave(c *handle.Cluster) error {
	return failure.HostHome.Wrap(atomicfile.Remove(beforeUpgradeFile(c)))
}

// Unfinished gives an error the ways out of an upgrade that is under way.
func Unfinished(p *profile.Profile, err error) error {
	u, cause := p.Upgrade, failure.From(failure.GuestStart.Wrap(err))
	way, advice := "to Kubernetes "+u.Goal(), fmt.Sprintf("`localkube start -p %s` finishes that.", p.Name)
	if u.Returning {
		way = "back to Kubernetes " + u.From.KubernetesVersion
	}
	switch lost := errors.Is(err, errSaveLost); {
	case lost && u.Returning:
		advice = fmt.Sprintf("Restore a snapshot of that version, or run `localkube reset -p %s`.", p.Name)
	case lost:
	case u.Returning:
		advice = cause.Advice + " " + advice
	default:
		advice = fmt.Sprintf("%s %s With --kubernetes-version=%s it returns the cluster to how it was at %s.",
			cause.Advice, advice, u.From.KubernetesVersion, u.Saved.Local().Format(time.DateTime))
	}
	return cause.Reason.Errorf("cluster %q is half way %s: %w", p.Name, way, err).WithAdvice("%s", strings.TrimSpace(advice))
}

// Refuse fails while an upgrade is under way.
func Refuse(c *handle.Cluster) error {
	if p, err := c.Profile(); err == nil && p.Upgrade != nil {
		return Unfinished(p, failure.GuestNotRunning.Errorf("its upgrade has not ended"))
	}
	return nil
}
