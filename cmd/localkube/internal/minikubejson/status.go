package minikubejson

import (
	"slices"

	"github.com/localkube/localkube/pkg/cluster"
)

// Status is a node in `status`, as JSON and to a template.
type Status struct {
	Name, Host, Kubelet, APIServer, Kubeconfig string
	Worker                                     bool
}

// StatusesOf describes nodes in minikube's shape.
func StatusesOf(nodes []cluster.NodeStatus) []Status {
	statuses := []Status{}
	for _, n := range nodes {
		statuses = append(statuses, Status{n.Name, n.Host, n.Kubelet, n.APIServer, n.Kubeconfig, n.Worker})
	}
	return statuses
}

// codedState is a part of the cluster in `status --layout=cluster`.
type codedState struct {
	Name       string
	StatusCode int
	StatusName string
}

type ClusterState struct {
	codedState
	BinaryVersion string
	Components    struct {
		Kubeconfig codedState `json:"kubeconfig"`
	}
	Nodes []nodeState
}

type nodeState struct {
	codedState
	Components struct {
		APIServer codedState `json:"apiserver,omitzero"`
		Kubelet   codedState `json:"kubelet"`
	}
}

func coded(name, word string) codedState {
	switch word {
	case Running, cluster.Configured, cluster.Irrelevant:
		return codedState{name, 200, "OK"}
	case "Starting":
		return codedState{name, 100, word}
	case "Stopping":
		return codedState{name, 110, word}
	case cluster.Nonexistent:
		return codedState{name, 404, "NotFound"}
	case "Stopped":
		return codedState{name, 405, word}
	case "Paused":
		return codedState{name, 418, word}
	case "Error", cluster.Misconfigured:
		return codedState{name, 500, "Error"}
	case cluster.InsufficientStorage:
		return codedState{name, 507, word}
	default:
		return codedState{name, 520, "Unknown"}
	}
}

// NewClusterState gives the cluster the state of its control plane's API server.
func NewClusterState(name, version string, nodes []cluster.NodeStatus) ClusterState {
	first := cluster.NodeStatus{Host: cluster.Nonexistent, APIServer: cluster.Nonexistent, Kubeconfig: cluster.Nonexistent}
	controlPlanes := slices.DeleteFunc(slices.Clone(nodes), func(node cluster.NodeStatus) bool { return node.Worker })
	if len(controlPlanes) > 0 {
		first = controlPlanes[max(0, slices.IndexFunc(controlPlanes, func(node cluster.NodeStatus) bool { return node.Host == Running }))]
	}
	state := ClusterState{codedState: coded(name, first.APIServer), BinaryVersion: version, Nodes: []nodeState{}}
	if first.Host != Running {
		state.codedState = coded(name, first.Host)
	}
	if len(controlPlanes) > 1 {
		state.codedState = ofSeveral(state.codedState, controlPlanes)
	}
	state.Components.Kubeconfig = coded("kubeconfig", first.Kubeconfig)
	for _, node := range nodes {
		shown := nodeState{codedState: coded(node.Name, node.Host)}
		shown.Components.Kubelet = coded("kubelet", node.Kubelet)
		if !node.Worker {
			shown.Components.APIServer = coded("apiserver", node.APIServer)
		}
		state.Nodes = append(state.Nodes, shown)
	}
	return state
}

// ofSeveral counts the control planes that work. If they are all alike and none does, the first one's state stands.
func ofSeveral(first codedState, controlPlanes []cluster.NodeStatus) codedState {
	const enoughToLoseOne = 3
	working := len(slices.DeleteFunc(slices.Clone(controlPlanes), func(node cluster.NodeStatus) bool { return node.APIServer != Running }))
	switch {
	case working == len(controlPlanes) && working >= enoughToLoseOne:
		return codedState{first.Name, 201, "HAppy"}
	case working > 0:
		return codedState{first.Name, 204, "Degraded"}
	case slices.ContainsFunc(controlPlanes, func(node cluster.NodeStatus) bool { return node.APIServer != controlPlanes[0].APIServer }):
		return coded(first.Name, "Stopped")
	}
	return first
}

const Running = "Running"
