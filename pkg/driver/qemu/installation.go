package qemu

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/klog/v2"

	"github.com/localkube/localkube/pkg/failure"
)

// board is the kind of machine that QEMU makes for one architecture.
type board struct {
	program, debianPackages string
	options                 []string
	emulatedCPU             string
	// firmware lists where UEFI may be, if the board has none built in. Relative paths start at the program's folder.
	firmware []string
}

var boards = map[string]board{
	"amd64": {
		program: "qemu-system-x86_64", debianPackages: "qemu-system-x86 qemu-utils",
		// The BIOS writes to the serial log, and with nothing to boot it resets, which ends QEMU.
		// The GRUB of Debian's images resets a machine that has no video card.
		options: []string{"-machine", "q35,graphics=off", "-vga", "std", "-boot", "reboot-timeout=0,strict=on", "-no-reboot"},
		// Guests prefer these features, and QEMU emulates them slowly.
		emulatedCPU: "max,erms=off,fsrm=off,la57=off",
	},
	"arm64": {
		program: "qemu-system-aarch64", debianPackages: "qemu-system-arm qemu-efi-aarch64 qemu-utils",
		options:     []string{"-machine", "virt,gic-version=max"},
		emulatedCPU: "neoverse-n1",
		firmware: []string{
			"../share/qemu/edk2-aarch64-code.fd", "share/edk2-aarch64-code.fd",
			"/usr/share/qemu-efi-aarch64/QEMU_EFI.fd", "/usr/share/edk2/aarch64/QEMU_EFI.fd", "/usr/share/AAVMF/AAVMF_CODE.fd",
		},
	},
}

// installation is this machine's QEMU.
type installation struct {
	board
	emulator, imageTool, uefi string
}

func (v *vm) findInstallation() (installation, error) {
	kind, known := boards[v.architecture]
	if !known {
		return installation{}, failure.DriverUnsupported.Errorf("the qemu driver runs on amd64 and arm64, and this machine is %s", v.architecture).
			WithAdvice("Use another --driver.")
	}
	missing := func(what string) error {
		advice := "Install QEMU; on Debian and Ubuntu, `sudo apt install " + kind.debianPackages + "`."
		switch v.system {
		case "darwin":
			advice = "Install QEMU with `brew install qemu`."
		case "windows":
			advice = "Install QEMU, and add its folder to the PATH."
		}
		return failure.QEMUNotFound.Errorf("%s", what).WithAdvice("%s", advice)
	}
	found := installation{board: kind}
	var err error
	if found.emulator, err = lookPath(kind.program); err != nil {
		return installation{}, missing(kind.program + " is not on the PATH")
	}
	if found.imageTool, err = lookPath("qemu-img"); err != nil {
		return installation{}, missing("qemu-img is not on the PATH")
	}
	if found.uefi = findBeside(found.emulator, kind.firmware); found.uefi == "" && kind.firmware != nil {
		return installation{}, missing("QEMU's UEFI firmware for " + v.architecture + " is not installed")
	}
	return found, nil
}

// lookPath returns a path that holds in the VM's folder too.
func lookPath(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// findBeside returns the first of the paths that exists.
func findBeside(program string, paths []string) string {
	if resolved, err := filepath.EvalSymlinks(program); err == nil {
		program = resolved
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(program), path)
		}
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// run gives a failure in the program's own words.
func run(ctx context.Context, dir, input, program string, args ...string) error {
	command := exec.CommandContext(ctx, program, args...)
	var complaints strings.Builder
	command.Dir, command.Stdin, command.Stderr = dir, strings.NewReader(input), &complaints
	klog.V(1).Infof("running %s", command)
	err := command.Run()
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case err != nil && complaints.Len() > 0:
		return errors.New(strings.Join(lastLines(complaints.String(), 3), "; "))
	}
	return err
}
