package cluster

import (
	"context"
	"errors"
	"slices"

	"k8s.io/klog/v2"

	"github.com/localkube/localkube/pkg/cruntime"
	"github.com/localkube/localkube/pkg/driver"
	"github.com/localkube/localkube/pkg/driver/docker"
	"github.com/localkube/localkube/pkg/driver/native"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/runner"
)

// Cache is something derived from a node image, which a start makes again if it is gone.
type Cache struct {
	Driver string
	driver.Cache
}

// Caches lists what the drivers keep. nativeRoot may be empty.
func Caches(ctx context.Context, nativeRoot string) ([]Cache, error) {
	var all []Cache
	err := forEachDriverAtHand(nativeRoot, func(name string, d driver.Driver) error {
		caches, err := d.Caches(ctx)
		for _, cache := range caches {
			all = append(all, Cache{name, cache})
		}
		return err
	})
	return all, err
}

// PruneCaches drops the caches that no node needs.
func PruneCaches(ctx context.Context, nativeRoot string) error {
	return forEachDriverAtHand(nativeRoot, func(_ string, d driver.Driver) error { return d.Prune(ctx) })
}

// forEachDriverAtHand passes over a daemon that cannot be used, and a native root that never was.
func forEachDriverAtHand(nativeRoot string, do func(name string, d driver.Driver) error) error {
	absent := []failure.Reason{
		failure.DockerNotFound, failure.DockerNotRunning, failure.DockerUnhealthy,
		failure.PodmanNotFound, failure.PodmanNotRunning, failure.PodmanUnhealthy,
	}
	ifPresent := func(name string, d driver.Driver) error {
		err := do(name, d)
		if slices.ContainsFunc(absent, func(reason failure.Reason) bool { return failure.Is(err, reason) }) {
			klog.V(1).Infof("passing over the caches of %s: %v", name, err)
			return nil
		}
		return err
	}
	err := errors.Join(ifPresent(docker.Name, docker.New(runner.Local{})), ifPresent(docker.PodmanName, docker.NewPodman(runner.Local{})))
	if err == nil && nativeWasUsed(nativeRoot) {
		err = do(native.Name, newNative(runner.Local{}, nativeRoot))
	}
	return failure.HostNodeImage.Wrap(err)
}

// unpackForAll does once for an image what each of its nodes would otherwise do. Failing costs only time.
func (s *starter) unpackForAll(ctx context.Context, machine driver.Machine) {
	s.report.Info("Unpacking the control plane's images, once for all clusters from this node image")
	if err := cruntime.Unpack(ctx, machine, machine.KeepStore); err != nil && ctx.Err() == nil {
		s.report.Warn("The unpacked images could not be kept for later clusters: %v", err)
	}
}
