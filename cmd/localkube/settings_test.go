package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
)

// plan returns what `localkube start ARGS` would hand to pkg/cluster, given this --config text.
func (a *testApp) plan(t *testing.T, config string, args ...string) (string, cluster.StartOptions, error) {
	t.Helper()
	cmd := &cobra.Command{}
	flags := allSettings().addFlags(cmd)
	check(t, cmd.ParseFlags(args))
	path := filepath.Join(a.env["HOME"], "team.yaml")
	check(t, os.WriteFile(path, []byte(config), 0o600))
	return a.planStart(flags, path)
}

func (a *testApp) options(t *testing.T, config string, args ...string) cluster.StartOptions {
	t.Helper()
	_, options, err := a.plan(t, config, args...)
	check(t, err)
	return options
}

func (a *testApp) configSet(t *testing.T, key, value string) {
	t.Helper()
	if code := a.run(t.Context(), []string{"config", "set", key, value}); code != 0 {
		t.Fatal(a.errors.String())
	}
}

func TestEverySettingWorksAlikeFromEverySource(t *testing.T) {
	samples := map[string]string{
		"driver": "native", "kubernetes-version": "1.33", "base-image": "example.test/node:v1", "cpus": "max", "memory": "4g",
		"wait": "dns,kubelet", "wait-timeout": "90", "extra-config": "apiserver.x=a,b", "feature-gates": "A=true,B=false", "cni": "false",
		"addons": "ingress,registry", "install-addons": "false",
		"manifests": t.TempDir(), "strict": "true", "required-pods": "shop/web,shop/db",
		"subnet": "10.1.0.0/24", "service-cluster-ip-range": "10.2.0.0/16", "dns-domain": "corp.test", "offline": "true",
		"load-balancer": "loopback", "etcd-servers": "https://a.test:2379,https://b.test:2379",
		"etcd-cafile": t.TempDir(), "etcd-certfile": t.TempDir(), "etcd-keyfile": t.TempDir(),
		"apiserver-port": "6443", "apiserver-names": "a.test,b.test", "apiserver-ips": "10.0.0.1", "embed-certs": "true",
		"keep-context": "false", "namespace": "shop", "native-root": t.TempDir(), "delete-on-failure": "true", "dry-run": "true", "download-only": "true",
		"ephemeral": "true", "nodes": "3", "ha": "false", "images": "app:dev,db:dev", "auto-load": "true", "from-snapshot": "base",
		"registry-mirror": "https://mirror.test", "insecure-registry": "registry.test:5000",
		"node-image-repository": "mirror.test/node", "image-repository": "mirror.test/k8s", "binary-mirror": "https://mirror.test/release",
		"ssh-ip-address": "host.test", "ssh-user": "ops", "ssh-key": t.TempDir(), "ssh-port": "2222",
		"vm-image": t.TempDir(), "disk-size": "30g", "qemu-accel": "tcg", "machine-opt": "region=a,b",
		"ports": "8080:80,8443:443", "mount-string": t.TempDir() + ":/src",
	}
	untouched := newTestApp(t).options(t, "")
	for _, s := range allSettings() {
		if s.name == profileKey || s.name == "container-runtime" || s.name == "ha" { // these set no option
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			value := samples[s.name]
			want := newTestApp(t).options(t, "", "--"+s.name+"="+value)
			if fmt.Sprint(want) == fmt.Sprint(untouched) {
				t.Fatal("the flag has no effect")
			}
			a := newTestApp(t)
			a.env[variableFor(s.name)] = value
			equal(t, a.options(t, ""), want)
			if s.reach == ofOneRun {
				return
			}
			equal(t, newTestApp(t).options(t, s.name+": "+value), want)
			a = newTestApp(t)
			a.configSet(t, s.name, value)
			want.Settings, want.Defaults = want.Defaults, want.Settings
			equal(t, a.options(t, ""), want)
		})
	}
}

func TestTheStrongestSourceWins(t *testing.T) {
	for present := range 1 << 4 {
		a, config, wantName, wantTimeout := newTestApp(t), "", profile.DefaultName, cluster.DefaultTimeout
		var args []string
		for rank, write := range []func(name, timeout string){
			func(name, timeout string) { a.configSet(t, "profile", name); a.configSet(t, "wait-timeout", timeout) },
			func(name, timeout string) { config = "profile: " + name + "\nwait-timeout: " + timeout },
			func(name, timeout string) {
				a.env["LOCALKUBE_PROFILE"], a.env["LOCALKUBE_WAIT_TIMEOUT"] = name, timeout
			},
			func(name, timeout string) { a.profileFlag, args = name, []string{"--wait-timeout", timeout} },
		} {
			if present&(1<<rank) != 0 {
				wantName, wantTimeout = fmt.Sprint("p", rank), time.Duration(rank+1)*time.Second
				write(wantName, wantTimeout.String())
			}
		}
		name, options, err := a.plan(t, config, args...)
		check(t, err)
		equal(t, name, wantName)
		equal(t, options.Timeout, wantTimeout)
	}
}

func TestAFlagOverridesABadValueElsewhere(t *testing.T) {
	a := newTestApp(t)
	a.env["LOCALKUBE_MEMORY"] = "4"
	equal(t, *a.options(t, "memory: lots", "-m", "4g").Settings.Memory, 4096)
}

func TestEmptyValuesClearListsAndSkipTheRest(t *testing.T) {
	s := newTestApp(t).options(t, "memory: 4g\nfeature-gates: A=true", "--memory=", "--feature-gates=", "--apiserver-names=", "--extra-config=").Settings
	equal(t, *s.Memory, 4096)
	equal(t, len(*s.FeatureGates)+len(*s.APIServerNames), 0)
	equal(t, s.ClearExtraOptions, true)
}

func TestExtraConfigAddsUpOverSources(t *testing.T) {
	s := newTestApp(t).options(t, "extra-config: [apiserver.v=1, etcd.bad=1, kubelet.v=1]", "--extra-config=apiserver.v=2", "--extra-config=etcd.bad-").Settings
	equal(t, fmt.Sprint(*s.ExtraOptions), "[apiserver.v=2 kubelet.v=1]")
}

func TestFormsOfAConfigFileThatAreEqual(t *testing.T) {
	want := newTestApp(t).options(t, "", "--kubernetes-version=1.40", "--offline", "--feature-gates=A=true", "--feature-gates=B=false",
		"--extra-config=apiserver.v=2", "--wait=dns,kubelet")
	for _, config := range []string{
		"kubernetes-version: 1.40\noffline: true\nfeature-gates: A=true,B=false\nextra-config: apiserver.v=2\nwait: dns, kubelet",
		"\ufeff---\r\nkubernetesVersion: '1.40'\r\nOffline: yes\r\nfeature_gates: {A: true, B: no}\r\nextra-config: {apiserver.v: 2}\r\nwait: [DNS, kubelet]\r\n---\r\n",
		"format-version: 1\nmemory:\nkubernetes-version: v1.40\noffline: on\nfeature-gates:\n- A: true\n- B=false\nextra-config:\n  apiserver:\n    v: 2\nwait: |\n  dns\n  kubelet\n",
		`{"kubernetes-version": "1.40", "offline": true, "feature-gates": {"A": true, "B": false}, "extra-config": ["apiserver.v=2"], "wait": ["dns", "kubelet"]}`,
	} {
		equal(t, newTestApp(t).options(t, config), want)
	}
}

func TestPathsInAConfigFileAreRelativeToIt(t *testing.T) {
	a := newTestApp(t)
	s := a.options(t, "cni: team.yaml\nbase-image: images/node.tar\nnative-root: ~/nodes").Settings
	equal(t, *s.CNI, filepath.Join(a.env["HOME"], "team.yaml"))
	equal(t, *s.BaseImage, filepath.Join(a.env["HOME"], "images", "node.tar"))
	equal(t, *s.NativeRoot, filepath.Join(a.env["HOME"], "nodes"))
}

func TestBadConfigFiles(t *testing.T) {
	for config, want := range map[string]string{
		"cpus: 2\n\nmemroy: 4g":                     `line 3: unknown key "memroy" Did you mean memory?`,
		"driver: native\nvm-driver: docker":         "line 2: driver is already set on line 1",
		"dry-run: true":                             "unknown key",
		"cpus: [2, 4]":                              "takes one value",
		"cpus: 2\n---\ncpus: 4":                     "a second document",
		"- cpus":                                    "expected keys with values",
		"cpus: 2\n\tmemory: 4g":                     "line 2 is indented with a tab",
		"```yaml\ncpus: 2\n```":                     "line 1 is a Markdown fence",
		"cpus:\u00a02":                              "line 1 holds a no-break space",
		"format-version: 2":                         "this localkube reads 1",
		"wait: []":                                  "no check is named",
		"extra-config: {a: {b: {c: d}}}":            "nested too deeply",
		"extra-config: &a {x: *a}":                  "nested too deeply",
		"extra-config: {apiserver.v: }":             "has no value",
		"namespace: \"a\\nb\"":                      "control character",
		"wait: " + strings.Repeat("[", 20000):       "depth",
		strings.Repeat("#", largestConfig+1):        "limit of 256 KiB",
		"wait: [" + strings.Repeat("a,", 300) + "]": "limit of 256 values",
	} {
		_, _, err := newTestApp(t).plan(t, config)
		if !failure.Is(err, failure.Usage) || !strings.Contains(err.Error()+" "+failure.From(err).Advice, want) {
			t.Errorf("%.40q: got %.200v, want %q", config, err, want)
		}
	}
}

func TestDurationsInEveryForm(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	for range 200 {
		want := time.Duration(random.IntN(1e7)) * time.Millisecond
		for _, form := range []string{want.String(), strings.ToUpper(want.String()), fmt.Sprintf(" %.3f ", want.Seconds())} {
			if got, err := parseDuration(form); err != nil || got != want {
				t.Fatalf("%q: got %v, %v", form, got, err)
			}
		}
	}
}

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"6m", "90", "-1", "NaN", "1e400", "99999999999999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := parsePositiveDuration(text); err == nil && got <= 0 || err != nil && !failure.Is(err, failure.Usage) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	})
}

func FuzzConfigFile(f *testing.F) {
	for _, seed := range []string{"memory: 4g\nwait: [dns]", "extra-config: {etcd: {a: b}}", "wait: [~]", "offline: ''", "? [a]\n: b", "cni: &a x\nsubnet: *a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, config string) {
		file, err := parseConfigFile([]byte(config), "team.yaml")
		if err == nil {
			_, err = (&app{stdout: io.Discard, getenv: func(string) string { return "" }}).resolveFrom(allSettings(), file, nil)
		}
		if err != nil && (failure.From(err).Reason == failure.Internal || !strings.Contains(err.Error(), "team.yaml")) {
			t.Errorf("%q: %v lacks a reason or the file's name", config, err)
		}
	})
}

func FuzzSavedConfig(f *testing.F) {
	for _, seed := range []string{`{"cpus":4,"EmbedCerts":true}`, `{"wait":["a","b"],"later":"x"}`, `{"cpus":[]}`, "null"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		first, err := parseSavedConfig(text)
		if err != nil {
			return
		}
		text, err = first.encode()
		check(t, err)
		second, err := parseSavedConfig(text)
		check(t, err)
		equal(t, second.source(), first.source())
	})
}

func TestTheManualListsEverySetting(t *testing.T) {
	page, err := os.ReadFile(filepath.Join("..", "..", "site", "content", "profiles.md"))
	check(t, err)
	for _, name := range allSettings().names() {
		if !strings.Contains(string(page), "| `"+name+"`") {
			t.Errorf("profiles.md has no row for %s", name)
		}
	}
}
