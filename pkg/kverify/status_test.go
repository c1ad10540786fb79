package kverify

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/docker/machine/libmachine/state"
)

func TestAnErrorStandsOnlyIfItOutlastsTheGrace(t *testing.T) {
	const unhealthyFor = 5 * time.Second
	for grace, want := range map[time.Duration]state.State{time.Second: state.Error, 30 * time.Second: state.Running} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			ask := func() state.State {
				if time.Since(began) < unhealthyFor {
					return state.Error
				}
				return state.Running
			}
			if got := askAgainOnError(t.Context(), grace, background(ask), ask); got != want || time.Since(began) > grace {
				t.Errorf("with a grace of %s: got %s after %s, want %s", grace, got, time.Since(began), want)
			}
		})
	}
}
