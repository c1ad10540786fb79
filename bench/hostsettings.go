//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// hostSettings are the values of the host-wide kernel settings that kubelet, kube-proxy or systemd would write.
type hostSettings map[string]string

func readHostSettings(root string) hostSettings {
	settings := hostSettings{}
	for _, name := range []string{
		"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops", "kernel/pid_max", "kernel/core_pattern",
		"kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes", "fs/file-max", "fs/nr_open",
		"fs/inotify/max_user_instances", "fs/inotify/max_user_watches", "net/netfilter/nf_conntrack_max",
	} {
		path := filepath.Join(root, name)
		if value, err := os.ReadFile(path); err == nil {
			settings[path] = strings.TrimSpace(string(value))
		}
	}
	return settings
}

func (s hostSettings) checkUnchanged() error {
	var changes []error
	for path, before := range s {
		value, err := os.ReadFile(path)
		if now := strings.TrimSpace(string(value)); err == nil && now != before {
			err = fmt.Errorf("the host's %s changed from %s to %s", path, before, now)
		}
		changes = append(changes, err)
	}
	return errors.Join(changes...)
}
