package cluster

import (
	"cmp"
	"context"
	"errors"
	"runtime"

	"github.com/docker/machine/libmachine/state"

	"github.com/localkube/localkube/pkg/driver/remote"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
	"github.com/localkube/localkube/pkg/progress"
)

// startHost leaves a remote driver's host up, checked and in possession of the node image.
func (s *starter) startHost(ctx context.Context, host *remote.Driver) error {
	if err := s.deadline.within(ctx, func(ctx context.Context) error { return s.raiseHost(ctx, host) }); err != nil {
		return err
	}
	return s.deadline.outside(func() error {
		p := s.profile
		if cmp.Or(p.Host.Architecture, runtime.GOARCH) != s.host.Architecture {
			// A new machine has turned out to need another image.
			p.Host.Architecture, p.NodeImage = s.host.Architecture, profile.NodeImage{}
			if err := s.obtainImage(ctx); err != nil {
				return err
			}
		}
		return s.despiteDrops(ctx, host, func(ctx context.Context) error { return host.SendImage(ctx, s.images, s.image) })
	})
}

func (s *starter) raiseHost(ctx context.Context, host *remote.Driver) error {
	if host.IsBorrowed() {
		return s.savePin(host)
	}
	if !s.saved {
		// Saved before the machine is made, so that it is never forgotten.
		if err := cmp.Or(s.note(s.journal), s.home.Save(s.profile)); err != nil {
			return err
		}
	}
	found, err := host.State(ctx)
	if err != nil {
		return err
	}
	switch why := host.Outdated(); {
	case found == state.None:
		s.report.Step(progress.StartNode, "Creating the machine")
	case found != state.Running:
		s.report.Step(progress.StartNode, "Starting the machine")
	case why != "":
		s.report.Step(progress.StartNode, "Restarting the machine to %s", why)
		saved, err := s.open()
		if err != nil {
			return err
		}
		if err := s.stopAll(ctx, saved, DefaultStopTimeout); err != nil {
			return err
		}
	}
	if err := host.Up(ctx); err != nil {
		return err
	}
	if err := s.savePin(host); err != nil {
		return err
	}
	err = host.Guard(ctx, func(ctx context.Context) (err error) {
		s.host, err = host.Inspect(ctx)
		return err
	})
	if err != nil || host.IsVM() {
		return err
	}
	return checkCapacity(s.profile, s.host)
}

// savePin saves the way to the host as soon as it has worked, ahead of the settings that may yet be refused.
func (s *starter) savePin(host *remote.Driver) error {
	s.profile.Host.PinnedKey = host.PinnedKey()
	saved, err := s.Profile()
	if failure.Is(err, failure.GuestNotFound) {
		return nil
	} else if err != nil || wayTo(saved) == wayTo(s.profile) && saved.Host.PinnedKey == s.profile.Host.PinnedKey {
		return err
	}
	saved.Host = s.profile.Host
	// A companion that runs would go on with the old way.
	return cmp.Or(s.companion().Dismiss(), s.home.Save(saved))
}

// despiteDrops runs a step that converges, and again if it failed for a lost connection to a host that is still there.
func (s *starter) despiteDrops(ctx context.Context, host *remote.Driver, step func(context.Context) error) error {
	const attempts = 4
	for attempt := 1; ; attempt++ {
		before := host.Drops()
		var ownErr error
		err := host.Guard(ctx, func(ctx context.Context) error {
			ownErr = step(ctx)
			return ownErr
		})
		if hostGone := !errors.Is(err, ownErr); err == nil || hostGone || ctx.Err() != nil || host.Drops() == before || attempt == attempts {
			return err
		}
		s.report.Info("The SSH connection was lost and is open again, so the start goes on")
	}
}

// convergeOn is converge on a remote host.
func (s *starter) convergeOn(ctx context.Context, host *remote.Driver, next *replacement) error {
	again := false
	return s.despiteDrops(ctx, host, func(ctx context.Context) (err error) {
		if again {
			// As a second start would find things.
			_, unsaved := s.Profile()
			s.saved, s.booted, s.workers = unsaved == nil, false, nil
			if s.journal, err = s.readJournal(); err != nil {
				return err
			}
		}
		again = true
		return s.converge(ctx, next)
	})
}

// stopHost stops a remote driver's host once its nodes are down, or could not be brought down.
func (c *Cluster) stopHost(ctx context.Context, host *remote.Driver, nodesErr error) error {
	if host.IsBorrowed() || ctx.Err() != nil {
		return nodesErr
	}
	c.report.Step(progress.Stopping, "Stopping the machine")
	switch err := host.Down(ctx); {
	case errors.Is(err, remote.ErrCannotStop):
		c.report.Info("Its plugin cannot stop it, so only the nodes are stopped")
		return nodesErr
	case err != nil:
		return errors.Join(nodesErr, err)
	case nodesErr != nil:
		c.report.Warn("The nodes did not shut down before their machine: %v", nodesErr)
	}
	return nil
}
