package build

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sync/errgroup"
)

// preload returns /var/lib/containerd holding the images' content, not yet unpacked.
func (b *builder) preload(ctx context.Context, images []podImage, programs map[string]content) (*tree, error) {
	layout, err := b.ociLayout(ctx, images)
	if err != nil {
		return nil, err
	}
	// Pinned, because kubelet could not pull these images again after collecting them.
	importArgs := []string{"--namespace=k8s.io", "images", "import", "--local", "--no-unpack", "--label=io.cri-containerd.pinned=pinned"}
	stored, err := b.cache.obtain(ctx, job{
		name:   "preloaded",
		inputs: append([]string{layout.fingerprint(), programs["containerd"].id}, importArgs...),
		doing:  "Preloading the control plane's images",
		make: func(out, scratch string) error {
			archive, root := filepath.Join(scratch, "images.tar"), filepath.Join(scratch, "root")
			if err := writeFile(archive, 0o600, func(w io.Writer) error { return layout.writeTar(ctx, w) }); err != nil {
				return err
			}
			err := withContainerd(ctx, programs["containerd"].path, root, func(ctx context.Context, socket string) error {
				args := append([]string{programs["ctr"].path, "--address", socket}, importArgs...)
				return command{args: append(args, archive)}.run(ctx)
			})
			for _, kept := range []string{"io.containerd.content.v1.content", "io.containerd.metadata.v1.bolt"} {
				if err == nil {
					err = os.Rename(filepath.Join(root, kept), filepath.Join(out, kept))
				}
			}
			return err
		},
	})
	if err != nil {
		return nil, err
	}
	files := newTree()
	files.addDir("/var/lib/containerd", 0o711)
	for name, file := range stored {
		files.addFile("/var/lib/containerd/"+name, 0o644, file)
	}
	return files, nil
}

// ociLayout packs the images with zstd, which every new node unpacks faster than gzip.
func (b *builder) ociLayout(ctx context.Context, images []podImage) (*tree, error) {
	layers := make([]layer, len(images))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(3)
	for i, img := range images {
		group.Go(func() (err error) {
			layers[i], err = b.cache.layer(groupCtx, shortName(img.reference), img.files, types.OCILayerZStd)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	layout := newTree()
	index := v1.IndexManifest{SchemaVersion: 2}
	for i, described := range images {
		img, err := newImage(emptyOCIImage(), described.config, layers[i])
		if err != nil {
			return nil, err
		}
		manifest, manifestErr := img.RawManifest()
		config, configErr := img.RawConfigFile()
		descriptor, descriptorErr := partial.Descriptor(img)
		if err := errors.Join(manifestErr, configErr, descriptorErr); err != nil {
			return nil, err
		}
		for _, blob := range []content{dataContent(manifest), dataContent(config), layers[i].blob} {
			layout.addFile("/blobs/sha256/"+blob.id, 0o644, blob)
		}
		index.Manifests = append(index.Manifests, v1.Descriptor{
			MediaType: descriptor.MediaType, Size: descriptor.Size, Digest: descriptor.Digest,
			Annotations: map[string]string{"io.containerd.image.name": described.reference},
		})
	}
	encoded, err := json.Marshal(index)
	layout.addText("/index.json", string(encoded))
	layout.addText("/oci-layout", `{"imageLayoutVersion":"1.0.0"}`)
	return layout, err
}

// withContainerd runs a containerd that only stores images, and has stopped by the time it returns.
func withContainerd(ctx context.Context, program, root string, use func(ctx context.Context, socket string) error) error {
	// Not in the cache, whose path may be too long for a socket.
	state, err := os.MkdirTemp("", "localkube-build")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(state) }()
	config, socket := filepath.Join(state, "config.toml"), filepath.Join(state, "sock")
	if err := os.WriteFile(config, []byte(storeOnlyConfig(os.Geteuid(), os.Getegid())), 0o600); err != nil {
		return err
	}

	running, stop := context.WithCancelCause(ctx)
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		err := command{args: []string{program, "--config", config, "--root", root, "--state", state, "--address", socket}}.run(running)
		stop(errors.Join(errors.New("containerd stopped early"), err))
	}()
	defer func() {
		stop(nil)
		<-exited
	}()

	if err := awaitSocket(running, socket); err != nil {
		return err
	}
	return use(ctx, socket)
}

// storeOnlyConfig turns off the plugins that would reach outside containerd's own folders.
func storeOnlyConfig(uid, gid int) string {
	disabled := []string{
		"io.containerd.grpc.v1.cri", "io.containerd.cri.v1.images", "io.containerd.cri.v1.runtime",
		"io.containerd.nri.v1.nri", "io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.overlayfs",
		"io.containerd.snapshotter.v1.erofs", "io.containerd.snapshotter.v1.blockfile",
	}
	return fmt.Sprintf("version = 3\nimports = []\ndisabled_plugins = [\"%s\"]\n[grpc]\nuid = %[2]d\ngid = %[3]d\n[ttrpc]\nuid = %[2]d\ngid = %[3]d\n",
		strings.Join(disabled, `", "`), uid, gid)
}

func awaitSocket(ctx context.Context, socket string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Minute, errors.New("containerd did not start within 2 minutes"))
	defer cancel()
	for {
		if connection, err := new(net.Dialer).DialContext(ctx, "unix", socket); err == nil {
			return connection.Close()
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
