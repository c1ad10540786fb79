package bootstrapper

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/localkube/localkube/pkg/runner"
)

var (
	//go:embed prepare.sh
	prepareScript string
	//go:embed bringup.sh
	bringUpScript string
)

// Prepare has kubeadm write the certificates, kubeconfigs and static pods of a node that has
// just booted. It starts nothing, and keeps the cluster's authorities and its data.
func (b *Bootstrapper) Prepare(ctx context.Context) (*Authority, error) {
	files, err := runner.ReadFiles(ctx, b.node, bothPaths(authorities...)...)
	if err != nil {
		return nil, err
	}
	renewed, err := renewedAuthorities(files, time.Now())
	if err != nil {
		return nil, err
	}
	if err := runner.WriteAndRun(ctx, b.node, renewed, prepareScript, bothPaths(leaves...)...); err != nil {
		return nil, fmt.Errorf("kubeadm could not prepare the control plane: %w", err)
	}
	if files[clusterCA.certPath()] == nil || len(renewed) > 0 {
		if files, err = runner.ReadFiles(ctx, b.node, bothPaths(clusterCA)...); err != nil {
			return nil, err
		}
	}
	return clusterCA.load(files)
}

// BringUp starts a prepared control plane in order, and returns once the rest will come up by itself.
// cni is the user's network manifest, if there is one to apply.
func (b *Bootstrapper) BringUp(ctx context.Context, ca *Authority, cni []byte) error {
	node := b.profile.ControlPlane()
	serving, err := ca.issueKubeletServing(node)
	if err != nil {
		return err
	}
	fingerprint, err := b.fingerprint()
	if err != nil {
		return err
	}
	files := []runner.File{
		{Path: kubeletServing.certPath(), Mode: 0o644, Data: serving.Cert},
		{Path: kubeletServing.keyPath(), Mode: 0o600, Data: serving.Key},
	}
	if cni != nil {
		files = append(files, runner.File{Path: cniManifest, Mode: 0o600, Data: cni})
	}
	if err := runner.WriteAndRun(ctx, b.node, files, bringUpScript, fingerprint); err != nil {
		return fmt.Errorf("bringing up the control plane: %w", err)
	}
	return nil
}

// Halt stops whatever would start containers in a node that is shutting down.
// From here on the node no longer counts as running its configuration, so a start boots it again.
func Halt(ctx context.Context, node runner.Runner) error {
	return runner.Do(ctx, node, runner.Script(`rm -f "$1"; systemctl stop localkube-order; systemctl stop kubelet`, runningConfig)...)
}
