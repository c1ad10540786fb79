package main

import (
	"runtime/debug"
	"testing"
)

func TestVersionAfterGoInstall(t *testing.T) {
	for version, want := range map[string]buildIdentity{
		"(devel)":                              {},
		"v1.2.3":                               {Version: "v1.2.3"},
		"v0.0.0-20260102030405-0123456789ab":   {Version: "v0.0.0-20260102030405-0123456789ab", Commit: "0123456789ab"},
		"v1.2.4-0.20260102030405-0123456789ab": {Version: "v1.2.4-0.20260102030405-0123456789ab", Commit: "0123456789ab"},
	} {
		equal(t, recordedIn(&debug.BuildInfo{Main: debug.Module{Version: version}}), want)
	}
}
