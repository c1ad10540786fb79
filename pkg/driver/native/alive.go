package native

import (
	"bytes"
	"os"
	"path/filepath"
)

// RunsLocally reports, without needing root, whether a cluster's control plane node has any process on this machine.
// UpLocally is quicker, but the sockets of a node that was killed can keep its link for minutes.
func RunsLocally(id string) bool {
	if !UpLocally(id, 0) {
		return false
	}
	if _, hidden := os.Stat("/proc/1/cgroup"); hidden != nil {
		return true
	}
	files, _ := filepath.Glob("/proc/[1-9]*/cgroup") // the pattern is valid
	for _, file := range files {
		if cgroups, _ := os.ReadFile(file); bytes.Contains(cgroups, []byte("lk-"+id+"-0")) {
			return true
		}
	}
	return false
}
