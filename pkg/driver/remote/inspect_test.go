package remote

import (
	"strings"
	"testing"

	"github.com/localkube/localkube/pkg/failure"
)

func TestParseSystem(t *testing.T) {
	for uname, want := range map[string]string{"Linux x86_64": "amd64", "Linux aarch64": "arm64"} {
		if got, err := parseSystem(uname, "h"); got != want || err != nil {
			t.Errorf("%s: got %q, %v", uname, got, err)
		}
	}
	for uname, phrase := range map[string]string{"Darwin arm64": "Darwin", "Linux armv7l": "armv7l", "Welcome!\nLinux x86_64": "prints text"} {
		if _, err := parseSystem(uname, "h"); !failure.Is(err, failure.HostUnfit) || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%q: got %v", uname, err)
		}
	}
}

func TestCheckFacts(t *testing.T) {
	const roomy, v2 = "free-kib 9000000\n", "controllers cpuset cpu io memory pids\n"
	for facts, refusal := range map[string]string{
		roomy + v2: "",
		roomy + "controllers cpu,cpuacct cpuset memory pids \n": "",
		roomy + "controllers cpuset cpu io pids\n":              "needs: memory",
		roomy + v2 + "no-gzip\n":                                "no gzip",
		"free-kib 1048576\n" + v2:                               "1024 MiB free",
		"free-kib 1048576\n" + v2 + "has-image\n":               "",
	} {
		if err := checkFacts(facts, "h", "/data"); (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Errorf("%q: got %v, want %q", facts, err, refusal)
		}
	}
}
