package qemu

import (
	"context"
	"slices"

	"github.com/localkube/localkube/pkg/failure"
)

const emulation = "tcg"

// hypervisor is what a system offers QEMU to run a guest at full speed.
type hypervisor struct{ name, cpu, fix string }

var hypervisors = map[string]hypervisor{
	"linux":   {"kvm", "host", "Turn virtualization on in the firmware, and join the group that owns /dev/kvm"},
	"darwin":  {"hvf", "host", "Install QEMU with Homebrew, on a Mac that is not itself a VM"},
	"windows": {"whpx", "max", "Turn on the Windows Hypervisor Platform feature"},
}

// machineOptions describe the bare machine under one accelerator.
func (v *vm) machineOptions(installed installation, accelerator string) []string {
	cpu := installed.emulatedCPU
	if accelerator != emulation {
		cpu = hypervisors[v.system].cpu
	}
	options := []string{"-nodefaults", "-no-user-config", "-display", "none", "-accel", accelerator, "-cpu", cpu}
	if installed.uefi != "" {
		options = append(options, "-bios", installed.uefi)
	}
	return slices.Concat(options, installed.options)
}

// tryHypervisor makes a machine and ends it unstarted. Only QEMU knows all that it takes.
func (v *vm) tryHypervisor(ctx context.Context, installed installation) error {
	ctx, cancel := context.WithTimeout(ctx, v.patience.answer)
	defer cancel()
	options := append(v.machineOptions(installed, hypervisors[v.system].name), "-S", "-monitor", "stdio")
	return run(ctx, "", "quit\n", installed.emulator, options...)
}

// checkAccelerator refuses a --qemu-accel that does not work here.
func (v *vm) checkAccelerator(ctx context.Context, installed installation) error {
	asked, offered := v.Profile.Host.Accelerator, hypervisors[v.system]
	if asked == emulation {
		return nil
	}
	if asked != offered.name {
		return failure.Usage.Errorf("--qemu-accel=%s does not exist on %s", asked, v.system).
			WithAdvice("Pass --qemu-accel=%s, or --qemu-accel=%s to emulate.", offered.name, emulation)
	}
	if err := v.tryHypervisor(ctx, installed); err != nil {
		return failure.QEMUFailed.Errorf("QEMU cannot use %s: %w", asked, err).
			WithAdvice("%s, or pass --qemu-accel=%s to emulate.", offered.fix, emulation)
	}
	return nil
}

func (v *vm) chooseAccelerator(ctx context.Context, installed installation) (string, error) {
	if asked := v.Profile.Host.Accelerator; asked != "" {
		return asked, nil
	}
	offered := hypervisors[v.system]
	err := v.tryHypervisor(ctx, installed)
	if err == nil || ctx.Err() != nil {
		return offered.name, ctx.Err()
	}
	v.Progress.Warn("QEMU cannot use %s (%v), so it emulates the VM, which is many times slower: raise --wait-timeout to 20m or more. %s.",
		offered.name, err, offered.fix)
	return emulation, nil
}
