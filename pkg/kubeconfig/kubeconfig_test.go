package kubeconfig

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/localkube/localkube/pkg/failure"
)

const foreignConfig = `# my clusters
apiVersion: v1
kind: Config
clusters:
- cluster:
    certificate-authority: certs/ca.crt # relative
    server: https://work.example.test
    x-unknown: kept
  name: work
contexts:
- context:
    cluster: work
    user: work
  name: work
current-context: work
preferences: {}
users:
- name: work
  user:
    token: "0123"
`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func fileWith(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func listOf(paths ...string) string { return strings.Join(paths, string(filepath.ListSeparator)) }

// asKubectlSees merges the files with kubectl's own code.
func asKubectlSees(t *testing.T, list string) *api.Config {
	t.Helper()
	config, err := (&clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(list)}).Load()
	check(t, err)
	return config
}

func newEntry(t *testing.T, name string) Entry {
	t.Helper()
	folder := t.TempDir()
	entry := Entry{
		Name: name, ID: "00001234", Server: "https://127.0.0.1:40000", Namespace: "default",
		CAFile: filepath.Join(folder, "ca.crt"), CertFile: filepath.Join(folder, "client.crt"), KeyFile: filepath.Join(folder, "client.key"),
	}
	for _, c := range entry.credentials() {
		check(t, os.WriteFile(c.path, []byte(c.key), 0o600))
	}
	return entry
}

func set(t *testing.T, files Files, entry Entry) bool {
	t.Helper()
	changed, err := files.Set(t.Context(), entry)
	check(t, err)
	return changed
}

func TestForeignTextSurvivesSetAndRemove(t *testing.T) {
	path := fileWith(t, foreignConfig)
	files, entry := Resolve(path, ""), newEntry(t, "dev")
	entry.KeepContext = true
	equal(t, files.Matches(entry), false)
	equal(t, set(t, files, entry), true)
	equal(t, set(t, files, entry), false)
	equal(t, files.Matches(entry), true)
	equal(t, asKubectlSees(t, path).Clusters["dev"].Server, entry.Server)
	check(t, files.Remove(t.Context(), "dev", entry.ID))
	equal(t, contentOf(t, path), foreignConfig)
	entries, err := os.ReadDir(filepath.Dir(path))
	check(t, err)
	equal(t, len(entries), 1)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split(foreignConfig, ""), "\x00") + "\x00"
	for content, clusters := range map[string]int{
		"": 1, " \n": 1, "# nothing yet": 1, "---\n": 1, "{}": 1, "clusters: null\nusers: []\n": 1,
		"\ufeff" + strings.ReplaceAll(foreignConfig, "\n", "\r\n"): 2, utf16: 2, "---\n" + foreignConfig + "---\n": 2,
		`{"kind":"Config","apiVersion":"v1","clusters":[{"name":"on","cluster":{"server":"https://a.test"}}]}`: 2,
	} {
		path := fileWith(t, content)
		set(t, Resolve(path, ""), newEntry(t, "no")) // YAML 1.1 reads a bare no as false
		config := asKubectlSees(t, path)
		if len(config.Clusters) != clusters || config.CurrentContext != "no" {
			t.Errorf("%q became\n%s", content, contentOf(t, path))
		}
	}
}

func TestBrokenFileIsRefusedIntact(t *testing.T) {
	for _, content := range []string{"clusters: [", "just text", "clusters: 3", "kind: Pod\napiVersion: v1", "a: b\n\tc: d", strings.Repeat("[", 20000)} {
		path := fileWith(t, content)
		files := Resolve(path, "")
		_, setErr := files.Set(t.Context(), newEntry(t, "dev"))
		for _, err := range []error{files.CheckWritable(t.Context(), "dev", ""), setErr} {
			if !failure.Is(err, failure.HostKubeconfig) || !strings.Contains(err.Error(), path) {
				t.Errorf("%.20q: got %v", content, err)
			}
		}
		equal(t, contentOf(t, path), content)
	}
}

func TestUnwritablePlaceIsRefused(t *testing.T) {
	for _, path := range []string{filepath.Join(fileWith(t, ""), "config"), t.TempDir()} {
		if err := Resolve(path, "").CheckWritable(t.Context(), "dev", ""); !failure.Is(err, failure.HostKubeconfig) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestForeignEntryOfTheSameNameIsNeverTouched(t *testing.T) {
	ofAnotherHome := fileWith(t, "")
	other := newEntry(t, "work")
	other.ID = "ffffffff"
	set(t, Resolve(ofAnotherHome, ""), other)
	for _, path := range []string{fileWith(t, foreignConfig), fileWith(t, "users:\n- name: work\n  user: {}\n"), ofAnotherHome} {
		before, entry := contentOf(t, path), newEntry(t, "work")
		files := Resolve(listOf(fileWith(t, ""), path), "").ForProfile(filepath.Dir(entry.CAFile))
		_, setErr := files.Set(t.Context(), entry)
		for _, err := range []error{files.CheckWritable(t.Context(), "work", entry.ID), setErr} {
			if err == nil || !strings.Contains(err.Error(), "does not belong to this profile") {
				t.Errorf("got %v", err)
			}
		}
		used, err := files.Use(t.Context(), "work", entry.ID)
		check(t, err)
		equal(t, used || files.Has("work", entry.ID), false)
		check(t, files.Remove(t.Context(), "work", entry.ID))
		equal(t, contentOf(t, path), before)
	}
}

func TestEntriesStayOursWithoutTheirID(t *testing.T) {
	path, entry := fileWith(t, ""), newEntry(t, "dev")
	files := Resolve(path, "").ForProfile(filepath.Dir(entry.CAFile))
	set(t, files, entry)
	check(t, os.WriteFile(path, []byte(strings.ReplaceAll(contentOf(t, path), "extensions:", "dropped:")), 0o600))
	entry.ID = "eeeeeeee"
	check(t, files.CheckWritable(t.Context(), "dev", entry.ID))
	check(t, files.Remove(t.Context(), "dev", entry.ID))
	config := asKubectlSees(t, path)
	equal(t, len(config.Clusters)+len(config.Contexts)+len(config.AuthInfos)+len(config.CurrentContext), 0)
}

func TestNewEntriesGoWhereKubectlPutsThem(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	entry := newEntry(t, "dev")
	for range 40 {
		pool := []string{fileWith(t, foreignConfig), fileWith(t, ""), filepath.Join(t.TempDir(), "a", "b"), filepath.Join(t.TempDir(), "c")}
		var paths, withBlanks []string
		for range 1 + random.IntN(4) {
			paths = append(paths, pool[random.IntN(len(pool))])
			withBlanks = append(withBlanks, "", paths[len(paths)-1])
		}
		t.Setenv("KUBECONFIG", listOf(paths...))
		want := clientcmd.NewDefaultPathOptions().GetDefaultFilename()
		set(t, Resolve(listOf(withBlanks...), ""), entry)
		config := asKubectlSees(t, listOf(paths...))
		equal(t, config.CurrentContext, "dev")
		equal(t, config.Clusters["dev"].LocationOfOrigin, want)
	}
}

func TestEntryIsRenewedWhereItStands(t *testing.T) {
	first, second, entry := fileWith(t, foreignConfig), fileWith(t, ""), newEntry(t, "dev")
	set(t, Resolve(second, ""), entry)
	files := Resolve(listOf(first, second), "")
	entry.Server, entry.KeepContext = "https://127.0.0.1:40001", true
	equal(t, files.Matches(entry), false)
	set(t, files, entry)
	equal(t, asKubectlSees(t, second).Clusters["dev"].Server, entry.Server)
	check(t, files.Remove(t.Context(), "dev", entry.ID))
	equal(t, contentOf(t, first), foreignConfig)
	equal(t, asKubectlSees(t, second).CurrentContext, "")
}

func TestBlankListMeansTheHomeFolder(t *testing.T) {
	home := t.TempDir()
	files := Resolve(listOf("", ""), home)
	check(t, files.Remove(t.Context(), "dev", "00001234"))
	check(t, files.CheckWritable(t.Context(), "dev", "00001234"))
	if entries, _ := os.ReadDir(home); len(entries) > 0 {
		t.Errorf("looking made %v", entries)
	}
	set(t, files, newEntry(t, "dev"))
	equal(t, asKubectlSees(t, filepath.Join(home, ".kube", "config")).CurrentContext, "dev")
}

func TestEmbeddingSwitchesBothWays(t *testing.T) {
	path, entry := fileWith(t, ""), newEntry(t, "dev")
	files := Resolve(path, "")
	for _, entry.Embed = range []bool{false, true, false, true} {
		set(t, files, entry)
		user := asKubectlSees(t, path).AuthInfos["dev"]
		equal(t, string(user.ClientKeyData) == "client-key", entry.Embed)
		equal(t, user.ClientKey == "", entry.Embed)
		equal(t, files.Matches(entry), true)
	}
	check(t, os.WriteFile(entry.CertFile, []byte("renewed"), 0o600))
	equal(t, files.Matches(entry), false)
}

func TestNamespaceChosenWithKubectlLasts(t *testing.T) {
	path, entry := fileWith(t, ""), newEntry(t, "dev")
	files := Resolve(path, "")
	set(t, files, entry)
	config := asKubectlSees(t, path)
	config.Contexts["dev"].Namespace = "shop"
	check(t, clientcmd.WriteToFile(*config, path))
	equal(t, set(t, files, entry), false)
	entry.Namespace = "billing"
	set(t, files, entry)
	equal(t, asKubectlSees(t, path).Contexts["dev"].Namespace, "billing")
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	const writers = 12
	path := fileWith(t, foreignConfig)
	var group sync.WaitGroup
	for i := range writers {
		entry := newEntry(t, fmt.Sprint("p", i))
		group.Go(func() {
			if _, err := Resolve(path, "").Set(t.Context(), entry); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	equal(t, len(asKubectlSees(t, path).Contexts), writers+1)
}

func TestLockOfAKilledKubectlIsPassed(t *testing.T) {
	path := fileWith(t, "")
	check(t, os.WriteFile(path+".lock", nil, 0o600))
	check(t, os.Chtimes(path+".lock", time.Time{}, time.Now().Add(-time.Hour)))
	equal(t, set(t, Resolve(path, ""), newEntry(t, "dev")), true)
}

func TestPinChoosesTheContextWithoutChangingTheFile(t *testing.T) {
	path, entry := fileWith(t, foreignConfig), newEntry(t, "dev")
	files := Resolve(path, "")
	entry.KeepContext = true
	set(t, files, entry)
	list, err := files.Pin("dev", filepath.Join(t.TempDir(), "pin"))
	check(t, err)
	config := asKubectlSees(t, list)
	equal(t, config.CurrentContext, "dev")
	equal(t, len(config.Contexts), 2)
	equal(t, files.CurrentContext(), "work")
}

// For any file that both accept, kubectl sees our entry after Set and the same foreign ones as before.
func FuzzForeignEntriesSurvive(f *testing.F) {
	f.Add(foreignConfig)
	f.Add("x: &u {token: a}\nusers:\n- {name: a, user: *u}\n- {name: b, user: {<<: *u}}\n")
	f.Add("users:\n- name: a\n  user:\n    token: >\n      a\n       b\n\n      c\n")
	f.Add("<<: {users: [{name: a, user: {token: t}}]}\n")
	f.Add("clusters: &none []\nusers: *none\n")
	f.Add(`{"users":[{"name":"a","user":{"token":"1e3"}}]}`)
	f.Fuzz(func(t *testing.T, content string) {
		before, err := clientcmd.Load([]byte(content))
		if err != nil {
			return
		}
		path := fileWith(t, content)
		if _, err := Resolve(path, "").Set(t.Context(), newEntry(t, "dev")); err != nil {
			equal(t, contentOf(t, path), content)
			return
		}
		after, err := clientcmd.Load([]byte(contentOf(t, path)))
		check(t, err)
		equal(t, after.CurrentContext, "dev")
		equal(t, after.Contexts["dev"].Cluster, "dev")
		for name, user := range before.AuthInfos {
			equal(t, after.AuthInfos[name], user)
		}
		for name, cluster := range before.Clusters {
			equal(t, after.Clusters[name], cluster)
		}
	})
}
