package native

import (
	"os/exec"
	"strings"
	"testing"
)

func TestOnlyADeviceThatStaysFailsAChangeOfForwarding(t *testing.T) {
	for device, c := range map[string]struct {
		setUp string
		fails bool
	}{
		"gone": {setUp: "true"},
		// As in /proc, the setting can be neither found nor made.
		"going":      {setUp: "mkdir going; ln -s nowhere/setting going/forwarding"},
		"unwritable": {setUp: "mkdir -p unwritable/forwarding", fails: true},
	} {
		script := `runc_root=; . scripts/forwarding.sh; devices=$1; cd "$devices"; ` + c.setUp + `; set_forwarding "$2" 0`
		said, err := exec.CommandContext(t.Context(), "sh", "-euc", script, "sh", t.TempDir(), device).CombinedOutput()
		if (err != nil) != c.fails || strings.Contains(string(said), device+"/forwarding") != c.fails {
			t.Errorf("%s: got %v and %q, want a failure that names the setting: %t", device, err, said, c.fails)
		}
	}
}
