package main

import (
	"slices"
	"strings"

	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
)

// With either of these minikube runs pods from the user's own Docker, which auto-load stands in for.
const noDriver, dockerRuntime = "none", "docker"

func setDriver(o *cluster.StartOptions, values []string) error {
	switch name := strings.ToLower(values[0]); {
	case name == "auto":
	case name == noDriver:
		o.Settings.AutoLoad = new(true)
	case slices.Contains(cluster.DriverNames(), name):
		o.Settings.Driver = &name
	default:
		return refuseDriver(name)
	}
	return nil
}

func refuseDriver(name string) error {
	refusal := failure.DriverUnsupported.Errorf("there is no driver %.40q", name)
	switch name {
	case "podman":
		refusal = failure.DriverUnsupported.Errorf("nodes cannot run in Podman yet")
	case "ssh":
		refusal = failure.DriverUnsupported.Errorf("nodes cannot run over SSH yet; for a remote Docker, set DOCKER_HOST=ssh://HOST")
	case "hyperkit", "hyperv", "krunkit", "kvm", "kvm2", "parallels", "qemu", "qemu2", "vfkit", "virtualbox", "vmware":
		refusal = failure.DriverUnsupported.Errorf("%s runs a virtual machine, and localkube's nodes are containers", name)
	}
	return refusal.WithAdvice("The drivers are %s. native needs no daemon and no VM.", strings.Join(cluster.DriverNames(), " and "))
}

func setContainerRuntime(o *cluster.StartOptions, values []string) error {
	name, err := profile.ParseContainerRuntime(values[0])
	if name == dockerRuntime {
		o.Settings.AutoLoad = new(true)
	}
	return err
}
