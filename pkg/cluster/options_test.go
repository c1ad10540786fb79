package cluster

import (
	"path/filepath"
	"testing"

	"github.com/localkube/localkube/pkg/profile"
)

func TestDefaultOptionsShareOnlyTheStateFolder(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("LOCALKUBE_HOME", folder)
	first, err := Options{}.withDefaults()
	if err != nil {
		t.Fatal(err)
	}
	second, _ := Options{}.withDefaults()
	if want := profile.Home(filepath.Join(folder, ".localkube")); first.Home != want {
		t.Errorf("the state folder is %s, want %s", first.Home, want)
	}
	if first.Name == second.Name || first.Name == profile.DefaultName {
		t.Errorf("two clusters are named %s and %s", first.Name, second.Name)
	}
}
