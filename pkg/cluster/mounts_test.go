package cluster

import (
	"testing"

	"github.com/localkube/localkube/pkg/driver"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
)

func TestOnlyADaemonOfThisMachineTakesMounts(t *testing.T) {
	for apiHost, refused := range map[string]bool{"127.0.0.1": false, "builder.test": true, "172.17.0.1": true, "host.docker.internal": true} {
		s := &starter{
			Cluster: &Cluster{home: profile.Home(t.TempDir()), name: "one"}, host: driver.Host{APIHost: apiHost},
			profile: &profile.Profile{Mounts: []profile.Mount{{Host: t.TempDir(), Node: "/src"}}},
		}
		if err := s.planMounts(t.Context()); (err != nil) != refused || refused && !failure.Is(err, failure.Usage) {
			t.Errorf("with the daemon at %s: %v", apiHost, err)
		}
	}
}
