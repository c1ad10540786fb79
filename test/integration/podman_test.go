//go:build integration

package integration

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

const podman = "podman"

// podmanFolders are where Podman keeps its settings, networks and storage.
var podmanFolders = []string{"/etc/containers", "/var/lib/containers"}

// isolatePodman covers the machine's own Podman with folders of the tests, because any image command may ask it.
func isolatePodman() error {
	if suite.hasPodman = podmanInstalled(); !suite.hasPodman {
		return nil
	}
	for _, folder := range podmanFolders {
		own := filepath.Join(suite.dir, podman, folder)
		if err := errors.Join(os.MkdirAll(own, 0o755), os.MkdirAll(folder, 0o755), syscall.Mount(own, folder, "", syscall.MS_BIND, "")); err != nil {
			return err
		}
	}
	var err error
	for name, content := range map[string]string{
		"policy.json":     `{"default": [{"type": "insecureAcceptAnything"}]}`,
		"registries.conf": "[[registry]]\nlocation = '" + testRegistry + "'\ninsecure = true\n",
		// The seal has no systemd, and shares /dev/shm with the machine.
		"containers.conf": "[engine]\ncgroup_manager = 'cgroupfs'\nevents_logger = 'file'\nlock_type = 'file'\n",
		"storage.conf": "[storage]\ndriver = 'overlay'\nrunroot = '/run/containers/storage'\ngraphroot = '/var/lib/containers/storage'\n" +
			"[storage.options.overlay]\nskip_mount_home = 'true'\n",
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(podmanFolders[0], name), []byte(content), 0o644))
	}
	return err
}

func podmanInstalled() bool {
	_, err := exec.LookPath(podman)
	return err == nil
}

func uncoverPodman() (err error) {
	if suite.hasPodman {
		for _, folder := range podmanFolders {
			err = errors.Join(err, unmountBelow(folder))
		}
	}
	return err
}

// engine runs Docker's or Podman's client, whichever holds the cluster's nodes; it must succeed.
func (c *cluster) engine(t testing.TB, args ...string) string {
	t.Helper()
	return launch(t, c.command(t, c.driver, args...)).wait().ok(t)
}

func (c *cluster) inEngine() bool { return c.driver == docker || c.driver == podman }
