//go:build integration

package integration

import (
	"slices"
	"testing"
	"time"
)

// BenchmarkLifecycle times everyday commands on an idle cluster, from launch to exit.
func BenchmarkLifecycle(b *testing.B) {
	for _, driver := range suite.drivers {
		b.Run(driver, func(b *testing.B) {
			c := newCluster(b, driver)
			c.start(b)
			timed := func(code int, args ...string) func(b *testing.B) time.Duration {
				return func(b *testing.B) time.Duration { return c.run(b, args...).expect(b, code).took }
			}

			reportMedian(b, "status-running", timed(stateRunning.exitCode, "status"))
			reportMedian(b, "start-running", timed(0, "start"))
			c.run(b, "pause").ok(b)
			reportMedian(b, "status-paused", timed(statePaused.exitCode, "status"))
			c.start(b)
			freeze(b, c.nodeCgroup(b, "freezer"))
			reportMedian(b, "status-frozen", timed(stateFrozen.exitCode, "status"))
			reportMedian(b, "stop-idle", func(b *testing.B) time.Duration {
				c.start(b)
				return timed(0, "stop")(b)
			})
		})
	}
}

func reportMedian(b *testing.B, name string, sample func(b *testing.B) time.Duration) {
	b.Run(name, func(b *testing.B) {
		var samples []time.Duration
		for b.Loop() {
			samples = append(samples, sample(b))
		}
		slices.Sort(samples)
		count := len(samples)
		b.ReportMetric((samples[(count-1)/2]+samples[count/2]).Seconds()/2, "s-median")
		b.ReportMetric(samples[count-1].Seconds(), "s-max")
		b.ReportMetric(0, "ns/op") // It would count the set-up between samples.
	})
}
