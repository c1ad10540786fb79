//go:build integration

package integration

import (
	"testing"
)

func TestDockerObjectsOfOthersAreLeftAlone(t *testing.T) {
	for _, kind := range []string{"volume", "network"} {
		t.Run(kind, func(t *testing.T) {
			c := newCluster(t, docker)
			c.docker(t, kind, "create", c.name)
			defer c.docker(t, kind, "rm", c.name)
			before := c.inventory(t)
			c.run(t, "start").expect(t, 81, kind, c.name)
			c.run(t, "delete").ok(t)
			c.expectNothingLeft(t, before)
		})
	}
}
