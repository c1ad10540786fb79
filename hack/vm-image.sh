#!/usr/bin/env bash
# Builds the disk image that `make test-vm` boots, and prints its path. It is a small cloud image
# from Debian's packages: GRUB, cloud-init and sshd, and Docker installed but not started.
source "$(dirname "$0")/lib.sh"

[[ $(uname -m) == x86_64 ]] || die "the tests' VM image is for amd64; name a cloud image in LOCALKUBE_TEST_VM_IMAGE"
image=$DEV_CACHE/vm/test-$(sha256sum <hack/vm-image.sh | cut -c1-12).qcow2

packages=(
  linux-image-cloud-amd64 initramfs-tools zstd grub-pc-bin e2fsprogs
  systemd-sysv systemd-resolved dbus udev kmod procps iproute2 ca-certificates
  cloud-init cloud-guest-utils openssh-server
  docker.io apparmor busybox-static iptables
)
# After the first four, these save time under emulation or allow for its slowness.
kernel_options="root=LABEL=root rw console=ttyS0 net.ifnames=0 quiet systemd.show_status=true fsck.mode=skip"
kernel_options+=" mitigations=off init_on_alloc=0 cryptomgr.notests no_timer_check tsc=reliable nowatchdog"

configure() {
  local root=$1
  echo 'LABEL=root / ext4 defaults 0 0' >"$root/etc/fstab"
  echo '127.0.0.1 localhost' >"$root/etc/hosts"
  echo localhost >"$root/etc/hostname"
  : >"$root/etc/machine-id"
  rm -f "$root"/etc/ssh/ssh_host_*
  ln -sf ../run/systemd/resolve/stub-resolv.conf "$root/etc/resolv.conf"
  cat >"$root/etc/cloud/cloud.cfg.d/90-test.cfg" <<END
datasource_list: [NoCloud, None]
system_info: {network: {renderers: [networkd]}}
END
  printf 'DefaultTimeoutStartSec=15min\nDefaultDeviceTimeoutSec=15min\n' >>"$root/etc/systemd/system.conf"
  chroot "$root" systemctl --quiet --root=/ enable systemd-networkd.service
  chroot "$root" systemctl --quiet --root=/ disable docker.service docker.socket containerd.service
  # localkube asks nothing of cloud-init's two later stages, and all these would compete with the cluster.
  chroot "$root" systemctl --quiet --root=/ mask cloud-config.service cloud-final.service apparmor.service \
    e2scrub_reap.service getty.target {apt-daily,apt-daily-upgrade,dpkg-db-backup,e2scrub_all,fstrim}.timer

  printf '%s\n' "set root=(hd0,msdos1)" "linux /vmlinuz $kernel_options" "initrd /initrd.img" boot >"$root/boot/embedded.cfg"
  chroot "$root" grub-mkimage --format=i386-pc --prefix=/boot/grub --config=/boot/embedded.cfg \
    --output=/boot/core.img biosdisk part_msdos ext2 linux boot
}

# The disk is written as a plain file, so no loop device is needed.
assemble() {
  local root=$1 disk=$2
  truncate --size=2G "$disk"
  echo 'start=2048, type=linux, bootable' | sfdisk --quiet "$disk"
  mke2fs -q -t ext4 -L root -d "$root" -E offset=$((1 << 20)) "$disk" 2047M
  dd status=none conv=notrunc if="$root/usr/lib/grub/i386-pc/boot.img" of="$disk" bs=440 count=1
  dd status=none conv=notrunc if="$root/boot/core.img" of="$disk" bs=512 seek=1
}

build() {
  local work=$1
  # shellcheck disable=SC2016 # mmdebstrap gives a hook the root as $1.
  mmdebstrap --mode=root --variant=minbase --include="${packages[*]}" \
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --setup-hook='mkdir -p "$1/etc/initramfs-tools/conf.d" "$1/usr/share/initramfs-tools/modules.d"' \
    --setup-hook='printf "MODULES=list\nBUSYBOX=n\nRESUME=none\n" >"$1/etc/initramfs-tools/conf.d/small"' \
    --setup-hook='printf "virtio_pci\nvirtio_blk\n" >"$1/usr/share/initramfs-tools/modules.d/virtio"' \
    bookworm "$work/root"
  configure "$work/root"
  assemble "$work/root" "$work/disk.raw"
  qemu-img convert -f raw -O qcow2 "$work/disk.raw" "$work/disk.qcow2"
  chmod 644 "$work/disk.qcow2"
}

if [[ ${1:-} == --build-in ]]; then
  build "$2"
  exit
fi
if [[ ! -f $image ]]; then
  echo "Building the tests' VM image" >&2
  mkdir -p "$DEV_CACHE/vm"
  work=$(mktemp -d /var/tmp/localkube-vm-image.XXXXXX)
  trap 'as_root rm -rf --one-file-system "$work"' EXIT
  chmod 755 "$work"
  as_root hack/vm-image.sh --build-in "$work" >&2
  rm -f "$DEV_CACHE"/vm/test-*
  cp "$work/disk.qcow2" "$image.$$"
  mv "$image.$$" "$image"
fi
echo "$image"
