package profile

import (
	"slices"
	"strings"

	"github.com/localkube/localkube/pkg/failure"
)

// LoadBalancerMode says how LoadBalancer Services are reached from the user's machine.
type LoadBalancerMode string

// The modes. The zero value is the same as LoadBalancerAuto.
const (
	LoadBalancerAuto     LoadBalancerMode = "auto"
	LoadBalancerDirect   LoadBalancerMode = "direct"
	LoadBalancerLoopback LoadBalancerMode = "loopback"
)

// ParseLoadBalancerMode reads --load-balancer.
func ParseLoadBalancerMode(text string) (LoadBalancerMode, error) {
	mode := LoadBalancerMode(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains([]LoadBalancerMode{LoadBalancerAuto, LoadBalancerDirect, LoadBalancerLoopback}, mode) {
		return "", failure.Usage.Errorf("%q is no mode", text).WithAdvice("The modes are auto, direct and loopback.")
	}
	return mode, nil
}

// ReachesNodes reports whether the user's machine is to connect straight to the node subnet.
func (p *Profile) ReachesNodes() bool {
	return p.LoadBalancer == LoadBalancerDirect || p.LoadBalancer != LoadBalancerLoopback && p.NodesOnThisMachine
}
