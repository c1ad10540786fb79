package minikubejson

import (
	"fmt"
	"strings"
	"testing"

	"github.com/localkube/localkube/pkg/cluster"
)

func TestSeveralControlPlanesHaveMinikubesWords(t *testing.T) {
	for apiServers, want := range map[string]string{
		"Running Running Running": "201 HAppy",
		"Stopped Running Running": "204 Degraded",
		"Running Paused Running":  "204 Degraded",
		"Running Running":         "204 Degraded",
		"Error Stopped Stopped":   "405 Stopped",
		"Stopped Stopped Stopped": "405 Stopped",
		"Paused Paused Paused":    "418 Paused",
	} {
		var nodes []cluster.NodeStatus
		for word := range strings.FieldsSeq(apiServers) {
			nodes = append(nodes, cluster.NodeStatus{Host: Running, APIServer: word})
		}
		state := NewClusterState("dev", "", append(nodes, cluster.NodeStatus{Host: Running, Worker: true}))
		if got := fmt.Sprint(state.StatusCode, " ", state.StatusName); got != want {
			t.Errorf("%s: got %s, want %s", apiServers, got, want)
		}
	}
}
