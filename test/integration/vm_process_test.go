//go:build integration && (amd64 || vm)

package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func qemuProcesses() []int {
	return slices.DeleteFunc(processes(), func(pid int) bool { return !strings.HasPrefix(processField(pid, "Name"), "qemu-system") })
}

func expectNoQEMU(t *testing.T) {
	t.Helper()
	// A process lets go of its files a moment before it is gone.
	within(t, patience/6, "QEMU to be gone", func() error {
		if pids := qemuProcesses(); len(pids) > 0 {
			return fmt.Errorf("it runs as %v", pids)
		}
		return nil
	})
}
