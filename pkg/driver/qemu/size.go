package qemu

import (
	"fmt"
	"runtime"

	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
)

const (
	defaultCPUs      = 2
	defaultMemoryMiB = 4096
	leastMemoryMiB   = 2048
	// spareMemoryMiB is what --memory=max leaves to this machine.
	spareMemoryMiB = 1024
)

type size struct{ CPUs, MemoryMiB int }

func capacity() (size, error) {
	bytes, err := physicalMemory()
	if err != nil {
		return size{}, fmt.Errorf("reading the size of this machine's memory: %w", err)
	}
	return size{runtime.NumCPU(), int(bytes >> 20)}, nil
}

// wantedSize turns the profile's limits into amounts: a VM cannot go without.
func (v *vm) wantedSize() (size, error) {
	have, err := v.capacity()
	if err != nil {
		return size{}, err
	}
	// Kubernetes needs two CPUs, so a machine with one shares it between them.
	mostCPUs := max(have.CPUs, defaultCPUs)
	wanted := size{int(v.Profile.CPUs), int(v.Profile.Memory)}
	switch v.Profile.CPUs {
	case profile.NoLimit:
		wanted.CPUs = defaultCPUs
	case profile.Max:
		wanted.CPUs = mostCPUs
	}
	switch v.Profile.Memory {
	case profile.NoLimit:
		wanted.MemoryMiB = min(defaultMemoryMiB, max(leastMemoryMiB, have.MemoryMiB/2))
	case profile.Max:
		wanted.MemoryMiB = max(leastMemoryMiB, have.MemoryMiB-spareMemoryMiB)
	}
	switch {
	case wanted.CPUs > mostCPUs:
		return size{}, failure.InsufficientCores.Errorf("--cpus is %d, and this machine has %d", wanted.CPUs, have.CPUs).
			WithAdvice("Pass --cpus=max.")
	case wanted.MemoryMiB > have.MemoryMiB:
		return size{}, failure.InsufficientMemory.Errorf("the VM is to have %d MiB of memory, and this machine has %d MiB", wanted.MemoryMiB, have.MemoryMiB).
			WithAdvice("Pass a smaller --memory, or use a driver that needs no VM.")
	}
	return wanted, nil
}
