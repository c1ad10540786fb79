package docker

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/localkube/localkube/pkg/driver"
	"github.com/localkube/localkube/pkg/nodeimage"
	"github.com/localkube/localkube/pkg/runner"
)

// The nodes of one image share a volume that holds its pod images unpacked. Each node takes a
// copy, because a link cannot cross volumes, so no cluster depends on the volume's content.
const (
	storeLabel  = "io.localkube.store"
	storePrefix = "localkube.store."
	storeMount  = "/kind/store"
	storeArgs   = " " + storeMount + " /var/lib/containerd --reflink=auto"
)

func storeFlag(image nodeimage.Image) string {
	digest := sha256.Sum256([]byte(image.Reference + " " + image.ID))
	return fmt.Sprintf("--mount=type=volume,source=%s%x,target=%s,volume-nocopy,volume-label=%s=1", storePrefix, digest[:6], storeMount, storeLabel)
}

// storeFiles has a new node take its copy while it boots.
func storeFiles() []runner.File {
	const (
		units  = "/etc/systemd/system/"
		script = "/kind/localkube/store.sh"
		used   = "/var/lib/containerd/localkube-used"
	)
	file := func(path, text string) runner.File { return runner.File{Path: path, Mode: 0o644, Data: []byte(text)} }
	return []runner.File{
		file(script, driver.StoreFunctions+"store_use"+storeArgs+"\nmkdir -p /var/lib/containerd\ntouch "+used+"\n"),
		file(units+"localkube-store.service", `[Unit]
Description=localkube: take the unpacked images
DefaultDependencies=no
ConditionPathExists=!`+used+`

[Service]
Type=oneshot
ExecStart=/bin/sh -eu `+script+"\n"),
		file(units+"multi-user.target.d/20-localkube-store.conf", "[Unit]\nWants=localkube-store.service\n"),
		// After= would also hold up the end of the boot, which localkube waits for.
		file(units+"containerd.service.d/20-localkube-store.conf", "[Service]\nTimeoutStartSec=infinity\nExecStartPre=systemctl start localkube-store\n"),
	}
}

func (m *machine) KeepStore(ctx context.Context) error {
	return runner.Do(ctx, m, runner.Script(driver.StoreFunctions+"store_keep"+storeArgs)...)
}

// Caches implements driver.Driver.
func (d *Driver) Caches(ctx context.Context) ([]driver.Cache, error) {
	usage, err := d.docker(ctx, "system", "df", "--verbose", "--format={{json .Volumes}}")
	if err != nil {
		return nil, err
	}
	var all []struct{ Name, Labels, Links, Size string }
	if err := json.Unmarshal([]byte(usage), &all); err != nil {
		return nil, fmt.Errorf("reading `docker system df`: %w", err)
	}
	var caches []driver.Cache
	for _, volume := range all {
		if strings.HasPrefix(volume.Name, storePrefix) && strings.Contains(volume.Labels, storeLabel+"=") {
			size, _ := resource.ParseQuantity(strings.TrimSuffix(volume.Size, "B")) // some volume drivers do not know
			caches = append(caches, driver.Cache{Holds: driver.HoldsPodImages, Location: volume.Name, Bytes: size.Value(), InUse: volume.Links != "0"})
		}
	}
	return caches, nil
}

// Prune implements driver.Driver.
func (d *Driver) Prune(ctx context.Context) error {
	unused, err := d.docker(ctx, "volume", "ls", "--quiet", "--filter=dangling=true", "--filter=label="+storeLabel)
	for name := range strings.FieldsSeq(unused) {
		if _, err := d.docker(ctx, "volume", "rm", name); err != nil && !said(err, "volume is in use", "no such volume") {
			return err
		}
	}
	return err
}
