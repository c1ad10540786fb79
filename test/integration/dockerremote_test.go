//go:build integration && soak

package integration

import (
	"path/filepath"
	"testing"
)

// TestSlowRemoteDocker has a daemon whose 127.0.0.1 is not the user's.
func TestSlowRemoteDocker(t *testing.T) {
	newOutside(t)
	remote := &dockerd{
		dir:     filepath.Join(suite.dir, "remote-dockerd"),
		host:    "tcp://" + outsideAddress + ":2375",
		wrapper: []string{"nsenter", "--net=" + outsidePath},
		flags:   []string{"--tls=false", "--exec-root=/run/remote-docker", "--pidfile=/run/remote-docker.pid"},
	}
	t.Cleanup(remote.stop)
	check(t, remote.start(t.Context()))

	c := newCluster(t, docker)
	c.env["DOCKER_HOST"] = remote.host
	before := c.inventory(t)
	c.start(t)
	contains(t, "the kubeconfig's server", c.restConfig(t).Host, "https://"+outsideAddress+":")
	data := c.leaveKeepsake(t)
	c.expectState(t, stateRunning)
	c.run(t, "pause").ok(t)
	c.expectState(t, statePaused)
	c.run(t, "stop").ok(t)
	c.start(t)
	data.expectWhole(t, c)
	c.run(t, "delete").ok(t)
	c.expectNothingLeft(t, before)
}
