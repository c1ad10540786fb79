package remote

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/docker/machine/libmachine/drivers"
	"github.com/docker/machine/libmachine/state"

	"github.com/localkube/localkube/pkg/profile"
)

// cloud has a machine that runs on for a while after Stop has returned.
type cloud struct {
	drivers.Driver
	takes time.Duration
	off   time.Time
}

func (*cloud) Check(context.Context) (string, error)                        { return "cloud", nil }
func (c *cloud) Use(_ context.Context, do func(drivers.Driver) error) error { return do(c) }
func (c *cloud) Stop() error                                                { c.off = time.Now().Add(c.takes); return nil }

func (c *cloud) GetState() (state.State, error) {
	if c.off.IsZero() || time.Now().Before(c.off) {
		return state.Running, nil
	}
	return state.Stopped, nil
}

func TestDownWaitsUntilTheMachineIsOff(t *testing.T) {
	for takes, want := range map[time.Duration]error{20 * time.Second: nil, time.Hour: context.DeadlineExceeded} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			machine := &cloud{takes: takes}
			err := New(Config{Profile: &profile.Profile{}}, machine).Down(ctx)
			if now, _ := machine.GetState(); !errors.Is(err, want) || err == nil && now != state.Stopped {
				t.Errorf("with a machine that takes %s: got %v while it is %s, want %v", takes, err, now, want)
			}
		})
	}
}
