package cluster

import (
	"strings"
	"testing"

	"github.com/localkube/localkube/pkg/profile"
)

func TestManifestFlagsTurnTheirCheckOn(t *testing.T) {
	c, err := New(Options{Home: profile.Home(t.TempDir()), Name: "demo"})
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		paths, checks []string
		noWait        bool
		want          string
		checkEarlier  bool
	}{
		{checks: []string{"dns"}, want: "dns"},
		{paths: []string{"-"}, checks: []string{"dns"}, want: "dns,manifests"},
		{paths: []string{"-"}, want: "manifests"},
		{paths: []string{"-"}, noWait: true},
		{paths: []string{"-"}, checks: []string{"manifests"}, want: "manifests", checkEarlier: true},
	} {
		b, err := c.fillBucket(t.Context(), Manifests{Paths: test.paths, Stdin: strings.NewReader("")}, test.checks, test.noWait)
		if err != nil || strings.Join(b.checks, ",") != test.want || b.checkEarlier != test.checkEarlier {
			t.Errorf("%+v: got %+v, %v", test, b, err)
		}
	}
}
