package qemu

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/localkube/localkube/pkg/failure"
)

const (
	defaultDiskMiB = 20 << 10
	sectorSize     = 512
)

// diskImage is a file that holds a disk.
type diskImage struct {
	format  string
	sizeMiB int // as the guest sees it, rounded up
}

func inspectImage(path string) (diskImage, error) {
	// Opening a pipe would wait for a writer.
	info, err := os.Stat(path)
	if err != nil {
		return diskImage{}, err
	}
	if !info.Mode().IsRegular() {
		return diskImage{}, fmt.Errorf("%s is not a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return diskImage{}, err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, sectorSize))
	if err != nil {
		return diskImage{}, err
	}
	image, known := recognize(head, info.Size())
	if !known {
		return diskImage{}, fmt.Errorf("%s is neither a qcow2 image nor a raw one with a partition table", path)
	}
	return image, nil
}

// recognize goes by a file's first sector.
func recognize(head []byte, fileSize int64) (image diskImage, known bool) {
	size := fileSize
	switch {
	case len(head) < sectorSize:
		return diskImage{}, false
	case bytes.HasPrefix(head, []byte("QFI\xfb")):
		image.format, size = "qcow2", int64(binary.BigEndian.Uint64(head[24:]))
	case bytes.HasSuffix(head, []byte{0x55, 0xaa}):
		image.format = "raw"
	}
	image.sizeMiB = int((size-1)>>20) + 1
	return image, image.format != "" && size > 0
}

// checkDisk refuses settings that the disk cannot follow, whether it is made yet or not.
func (v *vm) checkDisk() error {
	asked := v.Profile.Host
	if !v.made() {
		if asked.VMImage == "" {
			return nil
		}
		_, err := v.inspectSource(asked.VMImage)
		return err
	}
	saved, err := v.loadRecord()
	if err != nil {
		return err
	}
	if asked.VMImage != saved.Image {
		return failure.GuestSettingFixed.Errorf("the VM was made from %s, and --vm-image cannot change", cmp.Or(saved.Image, "Debian's cloud image")).
			WithAdvice("Run `localkube delete -p %s` first, or use another profile.", v.Profile.Name)
	}
	if asked.DiskSize != 0 && asked.DiskSize < saved.DiskMiB {
		return failure.GuestSettingFixed.Errorf("the VM's disk has %d MiB, and cannot shrink to %d MiB", saved.DiskMiB, asked.DiskSize).
			WithAdvice("Pass --disk-size=%dmb or more. The disk takes only the space that it uses.", saved.DiskMiB)
	}
	return nil
}

func (v *vm) inspectSource(path string) (diskImage, error) {
	image, err := inspectImage(path)
	switch asked := v.Profile.Host.DiskSize; {
	case err != nil && path == v.cachedImage():
		return diskImage{}, failure.HostHome.Errorf("reading the VM's image: %w", err).WithAdvice("Remove that file, and start again to download it.")
	case errors.Is(err, fs.ErrNotExist):
		return diskImage{}, failure.HostPathMissing.Errorf("--vm-image: %s does not exist", path).WithAdvice("Correct the path.")
	case err != nil:
		return diskImage{}, failure.Usage.Errorf("--vm-image: %w", err).WithAdvice("Pass a cloud image in qcow2 or raw form, unpacked.")
	case asked != 0 && asked < image.sizeMiB:
		return diskImage{}, failure.Usage.Errorf("--disk-size is %d MiB, and the VM's image alone has %d MiB", asked, image.sizeMiB).
			WithAdvice("Pass a larger --disk-size. The disk takes only the space that it uses.")
	}
	return image, nil
}

// create makes what is missing for a boot. Until the disk is in place, nothing here is worth keeping.
func (v *vm) create(ctx context.Context) error {
	if v.made() {
		return nil
	}
	installed, err := v.findInstallation()
	if err != nil {
		return err
	}
	source := cmp.Or(v.Profile.Host.VMImage, v.cachedImage())
	image, err := v.inspectSource(source)
	if err != nil {
		return err
	}
	saved := record{Image: v.Profile.Host.VMImage, DiskMiB: cmp.Or(v.Profile.Host.DiskSize, max(defaultDiskMiB, image.sizeMiB))}
	if err := errors.Join(os.RemoveAll(v.Dir), os.MkdirAll(v.Dir, 0o700)); err != nil {
		return unwritable(err)
	}
	if err := errors.Join(writeKey(v.path(clientKeyFile)), writeKey(v.path(hostKeyFile)), v.saveRecord(saved)); err != nil {
		return unwritable(err)
	}
	// A disk is ruined if the file under it changes or goes, so the VM has its own. Debian's is never
	// rewritten, and a link will do. The user's is copied, with whatever it is itself based on.
	if source != v.cachedImage() || os.Link(source, v.path(baseFile)) != nil {
		if err := v.imageTool(ctx, installed, "convert", "-t", "writeback", "-f", image.format, "-O", "qcow2", source, baseFile); err != nil {
			return err
		}
	}
	const draft = diskFile + ".part"
	if err := v.imageTool(ctx, installed, "create", "-f", "qcow2", "-F", "qcow2", "-b", baseFile, draft, fmt.Sprint(saved.DiskMiB, "M")); err != nil {
		return err
	}
	return unwritable(os.Rename(v.path(draft), v.path(diskFile)))
}

// growDisk returns the disk's new size. cloud-init grows the file system at the next boot.
func (v *vm) growDisk(ctx context.Context, installed installation, nowMiB int) (int, error) {
	asked := v.Profile.Host.DiskSize
	if asked <= nowMiB {
		return nowMiB, nil
	}
	return asked, v.imageTool(ctx, installed, "resize", "-f", "qcow2", diskFile, fmt.Sprint(asked, "M"))
}

func (v *vm) imageTool(ctx context.Context, installed installation, args ...string) error {
	if err := run(ctx, v.Dir, "", installed.imageTool, args...); err != nil {
		return failure.QEMUFailed.Errorf("making the VM's disk: %w", err)
	}
	return nil
}
