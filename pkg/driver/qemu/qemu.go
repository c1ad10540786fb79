// Package qemu provides a Linux host as a QEMU virtual machine on this machine. It needs no root.
package qemu

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/docker/machine/libmachine/drivers"

	"github.com/localkube/localkube/pkg/driver/remote"
	"github.com/localkube/localkube/pkg/failure"
)

// Name is the value of --driver.
const Name = "qemu"

// The files in the VM's folder. QEMU runs there and knows them by these names alone, so neither
// a comma in the folder's path nor its length can upset it.
const (
	recordFile    = "vm.json"
	baseFile      = "base.qcow2"
	diskFile      = "disk.qcow2"
	clientKeyFile = "id_ed25519"
	hostKeyFile   = "host_ed25519"
	seedDir       = "seed"
	pidFile       = "qemu.pid"
	monitorFile   = "qmp.sock"
	serialLog     = "serial.log"
	qemuLog       = "qemu.log"
)

type vm struct {
	remote.Config
	system, architecture string
	// capacity is this machine's.
	capacity  func() (size, error)
	imageSite string
	patience  patience
}

// patience is how long QEMU may take.
type patience struct {
	answer   time.Duration // to answer its monitor, to come up, or to end once killed
	shutdown time.Duration // to shut down when accelerated
}

// New returns the VM of a profile. It makes nothing yet.
func New(config remote.Config) remote.VM {
	return &vm{
		Config: config, system: runtime.GOOS, architecture: runtime.GOARCH,
		capacity: capacity, imageSite: debianSite,
		patience: patience{answer: 20 * time.Second, shutdown: 45 * time.Second},
	}
}

func (v *vm) path(name string) string { return filepath.Join(v.Dir, name) }

// made tells whether there is a VM to boot. Its disk is the last thing that Create makes.
func (v *vm) made() bool {
	_, err := os.Stat(v.path(diskFile))
	return !errors.Is(err, fs.ErrNotExist)
}

func (v *vm) Check(ctx context.Context) (string, error) {
	installed, err := v.findInstallation()
	if err != nil {
		return "", err
	}
	wanted, err := v.wantedSize()
	if err != nil {
		return "", err
	}
	if err := v.checkDisk(); err != nil {
		return "", err
	}
	if v.Profile.Host.Accelerator != "" {
		if err := v.checkAccelerator(ctx, installed); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("a QEMU VM with %d CPUs and %d MiB", wanted.CPUs, wanted.MemoryMiB), nil
}

func (v *vm) Use(ctx context.Context, do func(drivers.Driver) error) error {
	return do(&machine{vm: v, ctx: ctx, BaseDriver: &drivers.BaseDriver{
		MachineName: v.Profile.Name, IPAddress: loopback, SSHUser: sshUser, SSHKeyPath: v.path(clientKeyFile),
	}})
}

func (v *vm) Outdated() string {
	saved, err := v.loadRecord()
	if err != nil {
		return ""
	}
	var changes []string
	if wanted, err := v.wantedSize(); err == nil {
		if wanted.CPUs != saved.Size.CPUs {
			changes = append(changes, "change its CPUs")
		}
		if wanted.MemoryMiB != saved.Size.MemoryMiB {
			changes = append(changes, "change its memory")
		}
	}
	if v.Profile.Host.DiskSize > saved.DiskMiB {
		changes = append(changes, "grow its disk")
	}
	if asked := v.Profile.Host.Accelerator; asked != "" && asked != saved.Accelerator {
		changes = append(changes, "change its accelerator")
	}
	if v.Profile.Offline != saved.Offline {
		changes = append(changes, "change its way to the network")
	}
	return strings.Join(changes, " and ")
}

// unwritable describes a failure to keep the VM's own files.
func unwritable(err error) error { return failure.HostHome.Wrap(err) }
