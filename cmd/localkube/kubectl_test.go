//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/localkube/localkube/pkg/kubeconfig"
	"github.com/localkube/localkube/pkg/profile"
)

func TestKubectlGetsItsArgumentsStreamsAndExitCode(t *testing.T) {
	a := newTestApp(t)
	a.stdin = strings.NewReader("input")
	err := a.runKubectl(t.Context(), "sh", "list", []string{"-c", `cat; echo " $KUBECONFIG $0"; echo oops >&2; exit 3`, "a b"})
	equal[error](t, err, exitStatus(3))
	equal(t, a.out.String()+a.errors.String(), "input list a b\noops\n")
	equal[error](t, a.runKubectl(t.Context(), "sh", "", []string{"-c", "kill -9 $$"}), exitStatus(137))
}

func TestKubectlTalksToTheProfileWhateverIsCurrent(t *testing.T) {
	a := newTestApp(t)
	path := filepath.Join(t.TempDir(), "config")
	a.env["KUBECONFIG"] = path
	check(t, os.WriteFile(path, []byte("current-context: production\n"), 0o600))
	p, err := profile.New("dev", profile.Settings{})
	check(t, err)
	_, err = kubeconfig.Only(path).Set(t.Context(), kubeconfig.Entry{Name: p.Name, ID: p.ID, Server: "https://127.0.0.1:1", KeepContext: true})
	check(t, err)
	for command, want := range map[string]string{"get": "dev", "some-plugin": "dev", "config": "production"} {
		list, err := a.kubeconfigForKubectl(t.Context(), p, []string{command})
		check(t, err)
		seen, err := (&clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(list)}).Load()
		check(t, err)
		equal(t, seen.CurrentContext, want)
	}
}
