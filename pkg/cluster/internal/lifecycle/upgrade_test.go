package lifecycle

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/localkube/localkube/internal/node/imagetest"
	"github.com/localkube/localkube/internal/node/kubeversion"
	"github.com/localkube/localkube/internal/node/nodeimage"
	"github.com/localkube/localkube/pkg/cluster/internal/midupgrade"
	"github.com/localkube/localkube/pkg/cluster/internal/restore"
	"github.com/localkube/localkube/pkg/cluster/internal/spec"
	"github.com/localkube/localkube/pkg/driver"
	"github.com/localkube/localkube/pkg/driver/fake"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
)

const between, newest = "v1.35.2", "v1.36.1"

var errUnfit = failure.ControlPlaneUnhealthy.Errorf("this version does not start")

func to(version string) spec.Request {
	return spec.Request{Settings: profile.Settings{KubernetesVersion: &version}, ChangeVersion: true}
}

// byVariable is a version that does not come from the flag.
func byVariable(version string) spec.Request {
	return spec.Request{Settings: profile.Settings{KubernetesVersion: &version}}
}

// upgradable is a running cluster with data, and with a file of the user's outside /var in each node.
func upgradable(t *testing.T, host driver.Traits) *rig {
	r := newRig(t, host).withData()
	for _, later := range []string{between, newest} {
		_, err := r.Images.Add(t.Context(), imagetest.Node(t, later), nodeimage.BuiltName(later))
		r.check(err)
	}
	r.eachNode(func(name string, node *fake.Node) { node.Root.Data = "a file in " + name })
	return r
}

// versions lists those that the nodes run, if the cluster is whole and has this data.
func (r *rig) versions(data string) (string, error) {
	if found, err := r.whole(); err != nil || found != data {
		return "", errors.Join(err, fmt.Errorf("the data is %q, not %q", found, data))
	}
	p, err := r.Profile()
	if err != nil || p.Upgrade != nil {
		return "", errors.Join(err, errors.New("the upgrade has not ended"))
	}
	var versions []string
	for _, wanted := range p.Nodes {
		node := r.driver.World().Nodes[wanted.Machine]
		if node.Version != wanted.KubernetesVersion || node.Root.Data != "a file in "+wanted.Machine {
			return "", fmt.Errorf("%s is to run %s, and is %+v", wanted.Name, wanted.KubernetesVersion, node)
		}
		versions = append(versions, node.Version)
	}
	return strings.Join(versions, " "), nil
}

func (r *rig) expectVersions(when, data string, want ...string) {
	r.t.Helper()
	if got, err := r.versions(data); err != nil || got != strings.Join(want, " ") {
		r.t.Fatalf("%s: the nodes run %q, want %q: %v", when, got, want, err)
	}
}

func (r *rig) expectNoLeftovers(when string) {
	r.t.Helper()
	for name, node := range r.driver.World().Nodes {
		if node.Own.Staged != "" || midupgrade.HasSave(r.Cluster) {
			r.t.Fatalf("%s: the save is left over, or %q in %s", when, node.Own.Staged, name)
		}
	}
}

// moments returns each state that a command passes through. fail, if set, may fail a call to the driver.
func (r *rig) moments(fail func(string, fake.World) error, command func()) (moments []moment) {
	var noting sync.Mutex
	note := func(before string, world fake.World) error {
		noting.Lock()
		defer noting.Unlock()
		if now := r.capture(before, world); !slices.ContainsFunc(moments, now.same) {
			moments = append(moments, now)
		}
		if fail == nil {
			return nil
		}
		return fail(before, world)
	}
	r.driver.Before, r.betweenSteps = note, func(step Step) { _ = note("the step "+step.ID, r.driver.World()) }
	command()
	r.driver.Before, r.betweenSteps = nil, nil
	return moments
}

// unfit has Kubernetes fail in one node at one version.
func unfit(name, version string) func(string, fake.World) error {
	return func(call string, world fake.World) error {
		if call == "RunKubernetes "+name && world.Nodes[name].Version == version {
			return errUnfit
		}
		return nil
	}
}

func (r *rig) journal() *profile.Upgrade {
	p, err := r.Profile()
	r.check(err)
	return p.Upgrade
}

func (r *rig) writeLater() { r.eachNode(func(_ string, node *fake.Node) { node.Disk.Data = "later" }) }

func onEachHost(t *testing.T, test func(*rig)) {
	for name, host := range map[string]driver.Traits{"here": thisMachine, "in a VM": ownVM} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(upgradable(t, host))
		})
	}
}

func TestAnUpgradeTakesEachMinorVersionAndOneNodeAtATime(t *testing.T) {
	r := upgradable(t, thisMachine)
	var boots []string
	r.driver.Before = func(call string, world fake.World) error {
		if name, packs := strings.CutPrefix(call, "Pack "); packs {
			boots = append(boots, name+" leaves "+world.Nodes[name].Version)
		}
		return nil
	}
	r.check(r.start(to("v1.36")))
	r.expectVersions("upgraded", "mine", newest, newest)
	if want := []string{"dev leaves " + version, "dev-m02 leaves " + version, "dev leaves " + between, "dev-m02 leaves " + between}; !slices.Equal(boots, want) {
		t.Errorf("the order is %q, want %q", boots, want)
	}
	for name, node := range r.driver.World().Nodes {
		if node.Boots != 3 || node.Own.Staged != "" {
			t.Errorf("%s has booted %d times, want 3, and has %q left over", name, node.Boots, node.Own.Staged)
		}
	}
}

func TestControlPlanesAreUpgradedOneByOneAheadOfTheWorkers(t *testing.T) {
	r := upgradable(t, thisMachine)
	// These come after the worker in the list of nodes.
	r.check(r.start(spec.Request{Settings: profile.Settings{HA: new(true), Nodes: new(4)}}))
	r.eachNode(func(name string, node *fake.Node) { node.Disk.Data, node.Root.Data = "mine", "a file in "+name })
	var order []string
	r.driver.Before = func(call string, world fake.World) error {
		if name, leaves := strings.CutPrefix(call, "ShutDown "); leaves {
			order = append(order, name)
			for other, node := range world.Nodes {
				if node.Memory.Settings == "" {
					t.Errorf("%s goes down before %s is back", name, other)
				}
			}
		}
		return nil
	}
	r.check(r.start(to("v1.35")))
	r.expectVersions("upgraded", "mine", between, between, between, between)
	if want := []string{"dev", "dev-m03", "dev-m04", "dev-m02"}; !slices.Equal(order, want) {
		t.Errorf("the order is %q, want %q", order, want)
	}
	r.driver.Before = unfit("dev-m04", newest)
	if err := r.start(to("v1.36")); !errors.Is(err, errUnfit) {
		t.Fatal(err)
	}
	r.expectVersions("returned", "mine", between, between, between, between)
}

func TestAKilledUpgradeIsFinishedWithLaterDataOrReturnsWhenAsked(t *testing.T) {
	onEachHost(t, func(r *rig) {
		unfinished := 0
		for _, now := range r.moments(nil, func() { r.check(r.start(to("v1.36"))) }) {
			r.returnTo(now)
			when, want := "killed before "+now.before, newest
			p, err := r.Profile()
			r.check(err)
			if p.Upgrade == nil {
				want = p.KubernetesConfig.KubernetesVersion
			} else if restore.ExpectNoSwitch(r.Cluster) == nil {
				r.t.Fatalf("%s: the cluster passes for whole", when)
			}
			r.writeLater()
			r.check(r.start(spec.Request{}))
			r.expectVersions(when, "later", want, want)
			r.expectNoLeftovers(when)
			if p.Upgrade != nil {
				unfinished++
				r.returnTo(now)
				r.writeLater()
				r.check(r.start(to("v1.34")))
				r.expectVersions(when+", and given up", "mine", version, version)
			}
		}
		if unfinished < 10 {
			r.t.Errorf("only %d moments lay within the upgrade", unfinished)
		}
	})
}

func TestAFailedUpgradeReturnsThroughAnyKill(t *testing.T) {
	onEachHost(t, func(r *rig) {
		// By then the control plane has gone through both versions.
		moments := r.moments(unfit("dev-m02", newest), func() {
			if err := r.start(to("v1.36")); !errors.Is(err, errUnfit) || !failure.Is(err, errUnfit.Reason) || !strings.Contains(err.Error(), "runs "+version+" again") {
				r.t.Fatalf("the error is %v", err)
			}
		})
		r.expectVersions("failed", "mine", version, version)
		returning := 0
		for _, now := range moments {
			if r.returnTo(now); r.journal() != nil && r.journal().Returning {
				returning++
				r.check(r.start(spec.Request{}))
				r.expectVersions("killed before "+now.before, "mine", version, version)
			}
		}
		if returning < 5 {
			r.t.Errorf("only %d moments lay on the way back", returning)
		}
	})
}

func TestAnUpgradeThatFailsBeforeItsFirstChangeLeavesTheClusterRunning(t *testing.T) {
	for _, call := range []string{"Save dev", "Pack dev"} {
		r := upgradable(t, thisMachine)
		r.driver.Before = func(now string, _ fake.World) error {
			if now == call {
				return errUnfit
			}
			return nil
		}
		if err := r.start(to("v1.35")); !errors.Is(err, errUnfit) {
			t.Errorf("failing at %s, the error is %v", call, err)
		}
		r.expectVersions("failed at "+call, "mine", version, version)
		r.expectNoLeftovers("failed at " + call)
	}
}

func TestAnUpgradeThatWasTakenUpLaterNeverReturnsUnasked(t *testing.T) {
	r := upgradable(t, thisMachine)
	moments := r.moments(nil, func() { r.check(r.start(to("v1.36"))) })
	r.returnTo(moments[slices.IndexFunc(moments, func(now moment) bool { return now.world.Nodes["dev"].Own.Settings == between })])
	r.writeLater()
	for name, request := range map[string]spec.Request{
		"a reset": {Replace: &spec.Replacement{}}, "another version": to("v1.37"), "a node": {Settings: profile.Settings{Nodes: new(3)}},
		"control planes":                {Settings: profile.Settings{HA: new(true)}},
		"the old version by a variable": byVariable("v1.34"),
	} {
		if err := r.start(request); !failure.Is(err, failure.GuestNotRunning) {
			t.Errorf("asked for %s, the error is %v", name, err)
		}
	}
	if err := DeleteNode(t.Context(), r.Cluster, "m02", 0); err == nil || !strings.Contains(err.Error(), "half way") {
		t.Errorf("asked to delete a node, the error is %v", err)
	}
	r.driver.Before = unfit("dev", newest)
	if err := r.start(spec.Request{}); !errors.Is(err, errUnfit) || !strings.Contains(failure.From(err).Advice, "--kubernetes-version="+version) {
		t.Fatalf("the error is %v", err)
	}
	r.driver.Before = nil
	r.check(r.start(to("v1.36")))
	r.expectVersions("mended", "later", newest, newest)
}

func TestWorkersStayBehindUntilAskedFor(t *testing.T) {
	r := upgradable(t, thisMachine)
	request := to("v1.35")
	request.ControlPlaneOnly = true
	r.check(r.start(request))
	r.expectVersions("left behind", "mine", between, version)

	r.check(r.stop())
	r.check(r.start(byVariable("v1.35")))
	r.expectVersions("restarted", "mine", between, version)

	request.Settings.KubernetesVersion, r.driver.Before = new("v1.36"), unfit("dev", newest)
	if err := r.start(request); !errors.Is(err, errUnfit) {
		t.Fatal(err)
	}
	r.expectVersions("returned", "mine", between, version)

	request.Settings.KubernetesVersion = new("v1.38")
	if err := r.start(request); !failure.Is(err, failure.VersionUnsupported) || !strings.Contains(err.Error(), "dev-m02") {
		t.Errorf("four versions apart, the error is %v", err)
	}
	for _, now := range r.moments(nil, func() { r.check(r.start(to("v1.35"))) }) {
		r.returnTo(now)
		r.check(r.start(to("v1.35")))
		r.expectVersions("killed before "+now.before, "mine", between, between)
	}
}

func TestWhatUpgradesNothing(t *testing.T) {
	r := upgradable(t, thisMachine)
	before := r.capture("", r.driver.World())
	withImage := to("v1.36")
	withImage.Settings.BaseImage = new(nodeimage.BuiltName(newest))
	for name, test := range map[string]struct {
		request spec.Request
		refusal failure.Reason
	}{
		"stable":                    {request: to(kubeversion.Stable)},
		"its minor version":         {request: to("v1.34")},
		"a newer one by a variable": {byVariable("v1.35"), failure.VersionUnsupported},
		"an older patch":            {to("v1.34.0"), failure.VersionUnsupported},
		"another major version":     {to("v2.0"), failure.VersionUnsupported},
		"one image for two minors":  {withImage, failure.Usage},
		"a version that is missing": {to("v1.37"), failure.NodeImageMissing},
	} {
		err := r.start(test.request)
		if refused := test.refusal != (failure.Reason{}); refused != (err != nil) || refused && !failure.Is(err, test.refusal) {
			t.Errorf("%s: the error is %v", name, err)
		}
		if !r.capture("", r.driver.World()).same(before) {
			t.Errorf("%s has changed the cluster", name)
		}
	}
}

func TestGatesAreDroppedWithTheFirstMoveAddedAfterTheLastAndBackAfterAReturn(t *testing.T) {
	r := upgradable(t, thisMachine)
	r.check(r.start(spec.Request{Settings: profile.Settings{FeatureGates: &map[string]bool{"Old": true, "Both": true}}}))
	const before, meanwhile, after = "map[Both:true Old:true]", "map[Both:true]", "map[Both:true New:true]"
	expectGates := func(when, want string) {
		if p, err := r.Profile(); err != nil || fmt.Sprint(p.KubernetesConfig.FeatureGates) != want {
			t.Errorf("%s, the gates are not %s: %+v, %v", when, want, p, err)
		}
	}
	request := to("v1.35")
	request.Settings.FeatureGates = &map[string]bool{"Both": true, "New": true}
	moments := r.moments(unfit("dev-m02", between), func() { _ = r.start(request) })
	expectGates("after a failure", before)
	r.returnTo(moments[slices.IndexFunc(moments, func(now moment) bool { return now.world.Nodes["dev"].Version == between })])
	r.check(r.start(to("v1.34")))
	expectGates("given up", before)

	r.check(r.stop())
	r.driver.Before = func(call string, _ fake.World) error {
		if want, found := map[string]string{"Save dev": before, "Pack dev-m02": meanwhile}[call]; found {
			expectGates("at "+call, want)
		}
		return nil
	}
	r.check(r.start(request))
	r.expectVersions("upgraded", "mine", between, between)
	expectGates("upgraded", after)
}

// halfWay leaves an upgrade to between as a kill does at the first moment that passes a test.
func (r *rig) halfWay(test func(*profile.Upgrade) bool) {
	for _, now := range r.moments(unfit("dev-m02", between), func() { _ = r.start(to("v1.35")) }) {
		if r.returnTo(now); r.journal() != nil && test(r.journal()) {
			return
		}
	}
	r.t.Fatal("there is no such moment")
}

func TestAReturnIsNotDecidedWithoutItsImage(t *testing.T) {
	r := upgradable(t, thisMachine)
	r.halfWay(func(u *profile.Upgrade) bool { return !u.Returning })
	p, err := r.Profile()
	r.check(err)
	p.Upgrade.From.Image.ID = "sha256:" + strings.Repeat("0", 64)
	r.check(r.Home.Save(p))
	if err := r.start(to("v1.34")); !failure.Is(err, failure.NodeImageMissing) || r.journal().Returning {
		t.Fatalf("the error is %v, and the journal %+v", err, r.journal())
	}
	r.check(r.start(spec.Request{}))
	r.expectVersions("finished", "mine", between, between)
}

func TestAReturnWhoseSaveIsLostEndsWithAReset(t *testing.T) {
	r := upgradable(t, thisMachine)
	r.halfWay(func(u *profile.Upgrade) bool { return u.Returning })
	r.check(midupgrade.DropSave(r.Cluster))
	r.eachNode(func(_ string, node *fake.Node) { node.Own.Data = "" })
	if err := r.start(spec.Request{}); err == nil || !strings.Contains(failure.From(err).Advice, "localkube reset") {
		t.Fatalf("the error is %v", err)
	}
	r.check(r.start(spec.Request{Replace: &spec.Replacement{}}))
	r.expectVersions("reset", newData, version, version)
}

func TestAnUpgradeCanLeaveTheUsersOwnImage(t *testing.T) {
	r := upgradable(t, thisMachine)
	p, err := r.Profile()
	r.check(err)
	p.BaseImage = nodeimage.BuiltName(version)
	r.check(r.Home.Save(p))
	request := to("v1.35")
	if err := r.start(request); err == nil || !strings.Contains(failure.From(err).Advice, "--base-image="+profile.UsualImage) {
		t.Fatalf("the error is %v", err)
	}
	request.Settings.BaseImage = new(profile.UsualImage)
	request.Settings, err = request.Settings.Validate(r.Getenv)
	r.check(err)
	// The same command can be repeated.
	r.check(errors.Join(r.start(request), r.start(request)))
	r.expectVersions("upgraded", "mine", between, between)
}
