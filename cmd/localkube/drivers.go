package main

import (
	"regexp"
	"slices"
	"strings"

	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
)

// With either of these minikube runs pods from the user's own Docker, which auto-load stands in for.
const noDriver, dockerRuntime = "none", "docker"

var pluginDriver = regexp.MustCompile(`^machine:[a-z0-9][a-z0-9._-]{0,62}$`)

func setDriver(o *cluster.StartOptions, values []string) error {
	switch name := strings.ToLower(values[0]); {
	case name == "auto":
	case name == noDriver:
		o.Settings.AutoLoad = new(true)
	case name == "qemu2":
		o.Settings.Driver = new("qemu")
	case slices.Contains(cluster.DriverNames(), name), pluginDriver.MatchString(name):
		o.Settings.Driver = &name
	default:
		return refuseDriver(name)
	}
	return nil
}

func refuseDriver(name string) error {
	refusal := failure.DriverUnsupported.Errorf("there is no driver %.40q", name)
	if slices.Contains([]string{"hyperkit", "hyperv", "krunkit", "kvm", "kvm2", "parallels", "vfkit", "virtualbox", "vmware"}, name) {
		return refusal.WithAdvice("For a VM, use --driver=qemu, which takes KVM or HVF where it can. native needs no daemon and no VM.")
	}
	return refusal.WithAdvice("The drivers are %s, and machine:NAME for the plugin docker-machine-driver-NAME.", strings.Join(cluster.DriverNames(), ", "))
}

func setContainerRuntime(o *cluster.StartOptions, values []string) error {
	name, err := profile.ParseContainerRuntime(values[0])
	if name == dockerRuntime {
		o.Settings.AutoLoad = new(true)
	}
	return err
}
