package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/profile"
)

func TestPortsNamed(t *testing.T) {
	saved, err := profile.ParsePorts([]string{"53:54", "53:54/udp", "0.0.0.0:8080-8081:80-81"})
	check(t, err)
	for text, want := range map[string][]profile.Port{
		"53": saved[:2], "53/UDP": saved[1:2], "53:54": saved[:1], "8000-9000": saved[2:],
		"0.0.0.0:8081": saved[3:], "0.0.0.0::80": saved[2:3], "54": saved[:2], "55": nil, "8080:80": nil,
	} {
		if got, err := portsNamed(text, saved); fmt.Sprint(got) != fmt.Sprint(want) || (err == nil) != (want != nil) {
			t.Errorf("%s names %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestParseCopyPath(t *testing.T) {
	equal(t, parseCopyPath("m02:/a:b"), cluster.NodePath{Node: "m02", Path: "/a:b"})
	for _, local := range []string{"C:/a", `C:\a`, "./m02:/a", "notes:today", "/a"} {
		equal(t, parseCopyPath(local), cluster.NodePath{Path: local})
	}
}

func TestMountsOfAConfigFileAreRelativeToIt(t *testing.T) {
	a := newTestApp(t)
	config := `mount-string: ["my src, 2:/src:ro", ".:/all"]`
	equal(t, *a.options(t, config).Settings.Mounts, []profile.Mount{
		{Host: filepath.Join(a.env["HOME"], "my src, 2"), Node: "/src", ReadOnly: true}, {Host: a.env["HOME"], Node: "/all"},
	})
	equal(t, *a.options(t, config, "--mount-string=").Settings.Mounts, []profile.Mount{})
	// An unset shell variable must not mount the current folder.
	if _, _, err := a.plan(t, "", "--mount-string=:/src"); err == nil || !strings.Contains(err.Error(), `":/src"`) {
		t.Errorf("a mount of nothing gave %v", err)
	}
}
