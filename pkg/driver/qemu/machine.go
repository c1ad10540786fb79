package qemu

import (
	"context"
	"errors"

	"github.com/docker/machine/libmachine/drivers"
	"github.com/docker/machine/libmachine/mcnflag"
	"github.com/docker/machine/libmachine/state"
)

// machine is the VM as a libmachine driver, whose methods take no context.
type machine struct {
	*drivers.BaseDriver
	vm  *vm
	ctx context.Context
}

func (m *machine) DriverName() string { return Name }

func (m *machine) GetState() (state.State, error) { return m.vm.state(m.ctx) }

func (m *machine) GetSSHHostname() (string, error) { return m.GetIP() }

func (m *machine) GetSSHPort() (int, error) {
	saved, err := m.vm.loadRecord()
	return saved.SSHPort, err
}

func (m *machine) PreCreateCheck() error {
	_, err := m.vm.Check(m.ctx)
	return err
}

func (m *machine) Create() error {
	if err := m.vm.create(m.ctx); err != nil {
		return err
	}
	return m.Start()
}

func (m *machine) Start() error { return m.vm.start(m.ctx) }

func (m *machine) Stop() error { return m.vm.stop(m.ctx) }

func (m *machine) Restart() error {
	if err := m.Stop(); err != nil {
		return err
	}
	return m.Start()
}

func (m *machine) Kill() error { return m.vm.kill(m.ctx) }

func (m *machine) Remove() error { return m.vm.remove(m.ctx) }

// GetCreateFlags has none, and SetConfigFromFlags nothing to do, because the profile holds the settings.
func (m *machine) GetCreateFlags() []mcnflag.Flag { return nil }

func (m *machine) SetConfigFromFlags(drivers.DriverOptions) error { return nil }

func (m *machine) GetURL() (string, error) { return "", errors.New("the VM runs no Docker daemon") }
