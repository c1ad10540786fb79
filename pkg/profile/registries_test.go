package profile

import (
	"strings"
	"testing"
)

func TestRegistrySettings(t *testing.T) {
	for name, c := range map[string]struct {
		parse func(string) (string, error)
		want  map[string]string
	}{
		"mirror": {ParseRegistryMirror, map[string]string{
			"HTTPS://Mirror.test/": "https://mirror.test", "http://10.0.0.5:5000/hub/": "http://10.0.0.5:5000/hub",
			"mirror.test": "", "ftp://mirror.test": "", "https://me:secret@mirror.test": "", "https://mirror.test?a": "", "https://": "",
		}},
		"insecure": {ParseInsecureRegistry, map[string]string{
			"Registry.test:5000": "registry.test:5000", "http://10.0.0.5/": "10.0.0.5", "10.0.0.9/24": "10.0.0.0/24", "[fd00::1]:5000": "[fd00::1]:5000",
			"10.0.0.0/8": "", "a.test:0": "", "a.test:": "", "a.test/app": "", "..": "", "docker.io": "", "": "",
		}},
	} {
		for text, want := range c.want {
			if got, err := c.parse(text); got != want || (err == nil) != (want != "") {
				t.Errorf("%s %q: got %q (%v), want %q", name, text, got, err, want)
			}
		}
	}
}

func FuzzRegistrySettings(f *testing.F) {
	for _, seed := range []string{"https://a.test:1/b", "10.0.0.0/24", "[::1]:5000", `http://a/"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (string, error){ParseRegistryMirror, ParseInsecureRegistry} {
			first, err := parse(text)
			if err != nil {
				continue
			}
			if second, err := parse(first); err != nil || second != first || strings.ContainsAny(first, "\"\\\n ") {
				t.Errorf("%q became %q, and then %q (%v)", text, first, second, err)
			}
		}
	})
}
