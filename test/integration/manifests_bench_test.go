//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// BenchmarkApply times 2,000 new ConfigMaps, from launch to exit, against kubectl.
func BenchmarkApply(b *testing.B) {
	c := newCluster(b, anyDriver())
	c.start(b)
	c.kubectl(b, "version", "--client") // The first call unpacks it.
	batches := 0
	timed := func(args ...string) func(b *testing.B) time.Duration {
		return func(b *testing.B) time.Duration {
			batches++
			var text strings.Builder
			for i := range 2000 {
				fmt.Fprintf(&text, "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: batch-%d-%d\ndata:\n  key: value\n", batches, i)
			}
			c.saveManifest(b, "batch.yaml", text.String())
			return c.run(b, args...).expect(b, 0).took
		}
	}
	reportMedian(b, "localkube", timed("apply", "batch.yaml"))
	reportMedian(b, "kubectl", timed("kubectl", "--", "apply", "--server-side", "--filename=batch.yaml"))
}
