package kverify

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/localkube/localkube/pkg/failure"
)

func suppliedProbes(ctx context.Context, options WaitOptions) (addons, manifests func() error, names []string) {
	cluster, names := new(observer).extend(ctx, options)
	supplied := cluster.(extended).supplied
	probe := func(c check) func() error { return func() error { return c.probe(ctx, time.Now()) } }
	return probe(supplied[0]), probe(supplied[1]), names
}

func TestExtensionsInstallOnceAndInOrderEvenUnasked(t *testing.T) {
	var done []string
	extension := func(name string) Extension {
		return Extension{
			Install: func(context.Context) error { done = append(done, "install "+name); return nil },
			Probe:   func(context.Context, ConfirmPods) error { done = append(done, "probe "+name); return nil },
		}
	}
	addons, manifests, names := suppliedProbes(t.Context(), WaitOptions{
		Checks:     []string{CheckManifests},
		Extensions: map[string]Extension{CheckAddons: extension("a"), CheckManifests: extension("m")},
	})
	if err := errors.Join(manifests(), manifests()); err != nil {
		t.Error(err)
	}
	if err := addons(); !errors.Is(err, errLeftOut) || !slices.Contains(names, CheckAddons) {
		t.Errorf("the unasked check gave %v, and the checks to run are %v", err, names)
	}
	if want := []string{"install a", "install m", "probe m", "probe m"}; !slices.Equal(done, want) {
		t.Errorf("got %v, want %v", done, want)
	}
}

func TestAReasonFromAnExtensionEndsTheWait(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	rejected := failure.ManifestRejected.Errorf("no good")
	_, manifests, _ := suppliedProbes(ctx, WaitOptions{
		Extensions: map[string]Extension{CheckManifests: {Install: func(context.Context) error { return rejected }}},
	})
	if doom, ok := errors.AsType[*hopeless](manifests()); !ok || doom.reason != rejected.Reason || doom.message != "no good" {
		t.Errorf("got %+v", doom)
	}
	cancel()
	if err := manifests(); err.Error() != "no good" {
		t.Errorf("past the deadline, got %v", err)
	}
}
