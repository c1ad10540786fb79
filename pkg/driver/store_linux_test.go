package driver

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/localkube/localkube/pkg/runner"
)

const (
	layers  = "io.containerd.snapshotter.v1.overlayfs"
	program = layers + "/snapshots/1/fs/bin/a program"
	index   = "io.containerd.metadata.v1.bolt/meta.db"
)

func folderWith(t *testing.T, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(dir), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func shell(t *testing.T, script string, values ...string) {
	t.Helper()
	if err := runner.Do(t.Context(), runner.Local{}, runner.Script(StoreFunctions+script, values...)...); err != nil {
		t.Fatal(err)
	}
}

func TestNodesShareLayersAndNothingThatTheyRewrite(t *testing.T) {
	first, second, store := folderWith(t, program, index, layers+"/metadata.db"), folderWith(t, index), t.TempDir()
	shell(t, `store_keep "$1" "$2" --link; store_use "$1" "$3" --link`, store, first, second)
	for name, shared := range map[string]bool{program: true, index: false, layers + "/metadata.db": false} {
		kept, _ := os.Stat(filepath.Join(store, name))
		taken, _ := os.Stat(filepath.Join(second, name))
		content, _ := os.ReadFile(filepath.Join(second, name))
		if string(content) != first || os.SameFile(kept, taken) != shared {
			t.Errorf("%s holds %q, shared: %t", name, content, os.SameFile(kept, taken))
		}
	}
}

func TestADamagedStoreIsNotUsedAndIsMadeAgain(t *testing.T) {
	for name, damage := range map[string]string{
		"a file cut short": `: >"$2"`,
		"a file rewritten": `touch -d @5 "$2"`,
		"a file gone":      `rm "$2"`,
		"a file too many":  `touch "$2.new"`,
		"a changed index":  `printf x | dd of="$3" conv=notrunc status=none`,
		"half made":        `rm listing`,
		"another format":   `sed -i 's/^format 1/format 2/' listing`,
	} {
		t.Run(name, func(t *testing.T) {
			first, second, store := folderWith(t, program, index, layers+"/metadata.db"), folderWith(t, index), t.TempDir()
			use := func() string {
				shell(t, `store_use "$1" "$2" --reflink=auto`, store, second)
				content, _ := os.ReadFile(filepath.Join(second, index))
				return string(content)
			}
			shell(t, `store_keep "$1" "$2" --reflink=auto`, store, first)
			shell(t, `cd "$1"; `+damage, store, program, index)
			if use() != second {
				t.Fatal("the damaged store was used")
			}
			shell(t, `store_keep "$1" "$2" --reflink=auto`, store, first)
			if use() != first {
				t.Fatal("the store was not made again")
			}
		})
	}
}
