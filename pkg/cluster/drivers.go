package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/localkube/localkube/pkg/driver"
	"github.com/localkube/localkube/pkg/driver/docker"
	"github.com/localkube/localkube/pkg/driver/native"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
	"github.com/localkube/localkube/pkg/runner"
)

// detectionPatience is how long auto-detection waits for Docker before it tries the next driver.
const detectionPatience = 20 * time.Second

// DriverNames lists the drivers, in the order in which auto-detection tries them.
func DriverNames() []string { return []string{docker.Name, native.Name} }

func newDriver(local runner.Runner, name, nativeRoot string) (driver.Driver, error) {
	switch name {
	case docker.Name:
		return docker.New(local), nil
	case native.Name:
		return newNative(local, nativeRoot), nil
	}
	return nil, failure.DriverUnsupported.Errorf("there is no driver named %q", name).
		WithAdvice("The drivers are %s.", strings.Join(DriverNames(), " and "))
}

func newNative(local runner.Runner, root string) *native.Driver {
	return native.New(native.LocalRoot(local), cmp.Or(root, native.DefaultRoot))
}

// selectDriver returns the profile's driver. If it has none, it takes the first that works and records it.
func (c *Cluster) selectDriver(ctx context.Context, p *profile.Profile) (driver.Driver, driver.Host, error) {
	if p.Driver != "" {
		d, host, err := c.tryDriver(ctx, p, p.Driver)
		if err == nil {
			c.report.Info("Using the %s driver (%s)", p.Driver, host.Description)
		}
		return d, host, err
	}
	var passedOver []string
	for _, name := range DriverNames() {
		patience, cancel := ctx, context.CancelFunc(func() {})
		if name == docker.Name {
			patience, cancel = context.WithTimeout(ctx, detectionPatience)
		}
		d, host, err := c.tryDriver(patience, p, name)
		cancel()
		switch {
		case ctx.Err() != nil:
			return nil, host, cmp.Or(err, ctx.Err())
		case errors.Is(err, context.DeadlineExceeded):
			passedOver = append(passedOver, fmt.Sprintf("%s: no answer in %s", name, detectionPatience))
		case err != nil:
			passedOver = append(passedOver, strings.TrimSpace(fmt.Sprintf("%s: %v. %s", name, err, failure.From(err).Advice)))
		default:
			c.report.Info("Automatically selected the %s driver (%s)", name, host.Description)
			for _, why := range passedOver {
				c.report.Info("Passed over %s", why)
			}
			return d, host, nil
		}
	}
	return nil, driver.Host{}, failure.DriverNotDetected.Errorf("no driver works here:\n  %s", strings.Join(passedOver, "\n  ")).
		WithAdvice("Mend one of them; `localkube doctor` checks again.")
}

func (c *Cluster) tryDriver(ctx context.Context, p *profile.Profile, name string) (driver.Driver, driver.Host, error) {
	d, err := newDriver(c.local, name, p.NativeRoot)
	if err != nil {
		return nil, driver.Host{}, err
	}
	host, err := d.Inspect(ctx)
	if err != nil {
		return nil, host, err
	}
	p.Driver = name
	if name == native.Name {
		p.NativeRoot = host.DataDir
	} else {
		p.NativeRoot = ""
	}
	return d, host, nil
}

func checkCapacity(p *profile.Profile, host driver.Host) error {
	if int(p.CPUs) > host.CPUs {
		return failure.InsufficientCores.Errorf("--cpus is %d, and %s has %d", p.CPUs, host.Description, host.CPUs).
			WithAdvice("Pass --cpus=max, or give the host more.")
	}
	if int(p.Memory) > host.MemoryMiB {
		return failure.InsufficientMemory.Errorf("--memory is %d MiB, and %s has %d MiB", p.Memory, host.Description, host.MemoryMiB).
			WithAdvice("Pass --memory=max, or give the host more.")
	}
	return nil
}
