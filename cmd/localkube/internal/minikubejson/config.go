// Package minikubejson describes profiles and nodes in the shapes of minikube's JSON.
package minikubejson

import (
	"net/netip"

	"github.com/localkube/localkube/internal/sys/redact"
	"github.com/localkube/localkube/pkg/profile"
)

// Config is a profile in `profile list -o json`. Tools read it, so it keeps this shape however profiles are stored.
type Config struct {
	Name, ID, Driver string
	BaseImage        string `json:",omitempty"`
	CPUs, Memory     int
	Subnet           netip.Prefix
	// APIHost and HostPort are where this machine reaches the API server.
	APIHost                          string
	HostPort                         int
	Offline, EmbedCerts, KeepContext bool
	Wait                             []string
	Addons                           map[string]bool
	KubernetesConfig                 kubernetesConfig
	Nodes                            []node
}

type kubernetesConfig struct {
	KubernetesVersion, ContainerRuntime string
	Namespace, DNSDomain, CNI           string
	ServiceCIDR, PodCIDR                profile.Ranges
	APIServerNames                      []string
	APIServerIPs                        []netip.Addr
	FeatureGates                        map[string]bool
	ExtraOptions                        []extraOption
}

type extraOption struct{ Component, Key, Value string }

type node struct {
	Name                                string
	IP                                  netip.Addr
	Port                                int
	KubernetesVersion, ContainerRuntime string
	// Worker means that it runs workloads, which every node does.
	ControlPlane, Worker bool
}

// ConfigOf describes a profile in minikube's words.
func ConfigOf(p *profile.Profile) *Config {
	k := p.KubernetesConfig
	if profile.IsURL(k.CNI) {
		k.CNI = redact.URL(k.CNI)
	}
	c := &Config{
		Name: p.Name, ID: p.ID, Driver: p.Driver, BaseImage: p.BaseImage, CPUs: int(p.CPUs), Memory: int(p.Memory),
		Subnet: p.Subnet, APIHost: p.APIHost, HostPort: p.HostPort,
		Offline: p.Offline, EmbedCerts: p.EmbedCerts, KeepContext: p.KeepContext, Wait: p.Wait, Addons: p.Addons,
		KubernetesConfig: kubernetesConfig{
			KubernetesVersion: k.KubernetesVersion, ContainerRuntime: profile.ContainerRuntime,
			Namespace: k.Namespace, DNSDomain: k.DNSDomain, CNI: k.CNI, ServiceCIDR: k.ServiceCIDR, PodCIDR: k.PodCIDR,
			APIServerNames: k.APIServerNames, APIServerIPs: k.APIServerIPs, FeatureGates: k.FeatureGates,
		},
	}
	for _, option := range k.ExtraOptions {
		c.KubernetesConfig.ExtraOptions = append(c.KubernetesConfig.ExtraOptions, extraOption{string(option.Component), option.Key, option.Value})
	}
	for _, n := range p.Nodes {
		c.Nodes = append(c.Nodes, node{n.Name, n.IP, n.Port, n.KubernetesVersion, profile.ContainerRuntime, n.IsControlPlane(), true})
	}
	return c
}
