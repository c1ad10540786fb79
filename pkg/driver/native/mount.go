package native

import (
	"context"
	"net"
	"strconv"

	"github.com/localkube/localkube/pkg/profile"
	"github.com/localkube/localkube/pkg/runner"
)

// Mount shows a folder or file of the host in the running node, until Unmount or the node's end.
func (m *machine) Mount(ctx context.Context, mount profile.Mount) error {
	return runner.Do(ctx, m.host, m.script("mount", m.key, mount.Host, mount.Node, strconv.FormatBool(mount.ReadOnly))...)
}

// Unmount undoes Mount. Containers that use the folder keep it until they end.
func (m *machine) Unmount(ctx context.Context, mount profile.Mount) error {
	return runner.Do(ctx, m, "umount", "--lazy", mount.Node)
}

// BootNumber tells, without needing root, one boot of a node of this machine from the next. It is 0 while the node is down.
func (m *machine) BootNumber() int {
	link, err := net.InterfaceByName("lk" + m.key)
	if err != nil {
		return 0
	}
	return link.Index
}
