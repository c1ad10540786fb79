// Command docker-machine-driver-generic serves docker/machine's generic driver as a plugin.
// docker-machine has that driver built in, so nobody ships it as one.
package main

import (
	"github.com/docker/machine/drivers/generic"
	"github.com/docker/machine/libmachine/drivers/plugin"
)

func main() { plugin.RegisterDriver(generic.NewDriver("", "")) }
