// Package sudocaller gives the files that root makes under `sudo -E` to the user in whose home folder they lie.
package sudocaller

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"k8s.io/klog/v2"

	"github.com/localkube/localkube/internal/sys/homedir"
)

// Caller is the user behind `sudo -E`.
type Caller struct {
	uid, gid int
	home     string
}

// Find finds nobody after a plain sudo, where the home folder is root's own.
func Find(getenv func(string) string) (Caller, bool) {
	uid, uidErr := strconv.Atoi(getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(getenv("SUDO_GID"))
	if os.Geteuid() != 0 || uidErr != nil || gidErr != nil || uid <= 0 {
		return Caller{}, false
	}
	caller := Caller{uid, gid, homedir.Of(getenv)}
	home, err := os.Stat(caller.home)
	return caller, err == nil && ownerOf(home) == uid
}

// Lend is called before a command writes, and its result after.
func (c Caller) Lend(stateFolder string, kubeconfigs []string) (giveBack func()) {
	// A kubeconfig that exists keeps its owner by itself.
	kubectlCache := filepath.Join(c.home, ".kube", "cache")
	made := missingParts(append([]string{stateFolder, kubectlCache}, kubeconfigs...))
	return func() {
		for _, path := range append(made, stateFolder) {
			c.take(filepath.Dir(path), filepath.Base(path), false)
		}
		c.take(filepath.Dir(kubectlCache), filepath.Base(kubectlCache), true)
		// Not all of the folder: --native-root may lie in it, and a node's files must stay root's.
		for _, folder := range []string{"cache", "config", "locks", "profiles", "snapshots"} {
			c.take(stateFolder, folder, true)
		}
	}
}

// missingParts returns those of the paths, and of the folders above them, that do not exist.
func missingParts(paths []string) (missing []string) {
	for _, path := range paths {
		for ; path != filepath.Dir(path); path = filepath.Dir(path) {
			if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
				break
			}
			missing = append(missing, path)
		}
	}
	return missing
}

// take changes the owner of what root owns at a name in a folder. It follows no link.
func (c Caller) take(folder, name string, andBelow bool) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	if info, err := root.Lstat(name); err != nil || info.Mode()&fs.ModeSymlink != 0 {
		return
	}
	_ = fs.WalkDir(root.FS(), name, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := root.Lstat(path); err == nil && ownerOf(info) == 0 {
			if err := root.Lchown(path, c.uid, c.gid); err != nil {
				klog.V(1).Infof("cannot give %s to the caller of sudo: %v", filepath.Join(folder, path), err)
			}
		}
		if !andBelow {
			return fs.SkipAll
		}
		return nil
	})
}
