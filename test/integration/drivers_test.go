//go:build integration

package integration

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

// driverRows is the table of TestDrivers, by the value of --driver. Other files add rows in init.
// A row prepares a host for the cluster, whose environment it may change, and undoes that with t.Cleanup.
var driverRows = map[string]func(t *testing.T, c *cluster) testHost{
	docker: thisMachine,
	native: thisMachine,
}

// testHost is where a row's nodes run.
type testHost struct {
	// flags go to the first start only: the profile has to remember them.
	flags []string
	// routed is set where the user's machine has a route to the nodes.
	routed bool
	// inVM is set where this machine cannot see the nodes' processes.
	inVM bool
	// expectVisible and expectNothingLeft look at the host before and after delete. They may be nil
	// where this machine's inventory, which is always compared, sees everything.
	expectVisible, expectNothingLeft func(t *testing.T)
	// afterStart, if set, looks at the host before any step has loaded an image.
	afterStart func(t *testing.T)
	// alsoTest, if set, tries what only this driver has on the running cluster.
	alsoTest func(t *testing.T)
}

func thisMachine(t *testing.T, c *cluster) testHost {
	before := c.inventory(t)
	return testHost{routed: true, expectVisible: func(t *testing.T) { c.expectVisible(t, before) }}
}

// TestDrivers takes a remote host, as the other tests take docker and native. TestSlowDrivers takes every driver through every step.
func TestDrivers(t *testing.T) {
	if setting("DRIVERS") != "" {
		forEachDriver(t, func(t *testing.T, driver string) { testDriver(t, driver, "route", "policy", "snapshot") })
		return
	}
	t.Run(sshDriver, func(t *testing.T) { testDriver(t, sshDriver, "route", "policy", "pause", "restart", "snapshot") })
}

// testDriver is what every driver must do. A step needs only "start" and, unless it is "pause", "workload".
func testDriver(t *testing.T, driver string, leftOut ...string) {
	step := func(t *testing.T, name string, test func(t *testing.T)) {
		t.Helper()
		if !slices.Contains(leftOut, name) {
			step(t, name, test)
		}
	}
	const (
		forwarded = "127.0.0.1:18080"
		nodePort  = `
apiVersion: v1
kind: Service
metadata: {name: side-door}
spec: {type: NodePort, selector: {app: shop}, ports: [{port: 80, targetPort: 8080, nodePort: 30080}]}
`
	)
	c := newCluster(t, driver)
	on := driverRows[driver](t, c)
	defer c.cleanUp(t) // while the row's host is still there
	temporary := filepath.Join(c.dir, "tmp")
	check(t, os.Mkdir(temporary, 0o700))
	check(t, c.user.own(temporary))
	c.env["TMPDIR"] = temporary
	before, exposedBefore := c.inventory(t), exposedSockets(t)
	var data keepsake

	expectReached := func(t *testing.T) {
		t.Helper()
		contains(t, "the kubeconfig's server", c.restConfig(t).Host, "https://127.0.0.1:")
		addresses := netip.MustParsePrefix("127.0.0.1/32")
		if on.routed {
			addresses = c.profile(t).Subnet
		}
		for _, service := range []string{"shop", "side-door"} {
			served, err := url.Parse(c.expectShop(t, service))
			check(t, err)
			if address, _ := netip.ParseAddr(served.Hostname()); !addresses.Contains(address) {
				t.Errorf("%s is at %s, want an address in %s", service, served, addresses)
			}
		}
		equal(t, "the page on the forwarded port", httpGet(t, "http://"+forwarded), "open\n")
		for _, socket := range exposedSockets(t) {
			if !slices.Contains(exposedBefore, socket) {
				t.Errorf("%s is open to the network", socket)
			}
		}
	}

	step(t, "start", func(t *testing.T) {
		t.Log(c.start(t, append(on.flags, "--ports="+forwarded+":30080", reachHostFlag)...))
		c.expectState(t, stateRunning)
		if on.afterStart != nil {
			on.afterStart(t)
		}
	})
	step(t, "workload", func(t *testing.T) {
		data = c.leaveKeepsake(t)
		c.run(t, "image", "ls").expect(t, 0, busyboxImage)
		c.runWithInput(t, shopManifest+"---"+loadBalancerManifest("shop", 8088, "")+"---"+nodePort, "apply", "-").ok(t)
		c.runPod(t, c.firstContactScript(t)+"; timeout 20 wget -qO- http://shop:8088").expect(t, 0, "open\n")
	})
	step(t, "addresses", expectReached)
	step(t, "host", func(t *testing.T) {
		serveOnLoopback(t)
		c.expectHostReached(t, c.name, loopbackServers[:2]...)
	})
	step(t, "route", func(t *testing.T) {
		c.loadAddonImage(t, "ingress")
		c.run(t, "addons", "enable", "ingress").ok(t)
		c.expectInBrowser(t, "shop", routeTo("shop", "shop", 8088), "open")
		expectReached(t)
		c.run(t, "addons", "disable", "ingress").ok(t)
	})
	if on.alsoTest != nil {
		step(t, "own", on.alsoTest)
	}
	// The policy stays for the steps that follow.
	step(t, "policy", func(t *testing.T) {
		c.applyAndWait(t, fmt.Sprintf(cagePolicy, "caged")+visit{"caged", "visit", false, c.name, []string{"closed shop.default 8088"}}.String()).ok(t)
	})
	step(t, "mount", c.expectLiveMount)
	step(t, "logs", func(t *testing.T) {
		c.run(t, "logs", "--length=5").expect(t, 0, "kubelet", "kube-apiserver")
		c.run(t, "ssh", "--", "hostname; exit 3").expect(t, 1, c.name, "code 3")
	})
	step(t, "pause", func(t *testing.T) {
		for scope, want := range map[string]state{"--all-namespaces": statePaused, "--node-wide": stateFrozen} {
			c.run(t, "pause", scope).ok(t)
			answered := c.askPatiently(t)
			c.expectState(t, want)
			if !on.inVM {
				equal(t, "the API servers that the kernel holds frozen after pause "+scope, frozenAPIServers(t), 1)
			}
			select {
			case err := <-answered:
				t.Fatalf("after pause %s a request is not held, but ends with the error %v", scope, err)
			case <-time.After(300 * time.Millisecond):
			}
			c.run(t, "unpause", "--all-namespaces").ok(t)
			c.expectState(t, stateRunning)
			check(t, <-answered)
		}
	})
	step(t, "restart", func(t *testing.T) {
		c.run(t, "stop").ok(t)
		c.expectState(t, stateStopped)
		expectNoListener(t, forwarded)
		t.Log(c.start(t))
		data.expectWhole(t, c)
		expectReached(t)
	})
	step(t, "snapshot", func(t *testing.T) {
		c.run(t, "snapshot", "save", "kept").ok(t)
		c.kubectl(t, "delete", "configmap", data.object.Name)
		c.ssh(t, "rm /var/keepsake/token")
		t.Log(c.run(t, "snapshot", "restore", "kept").expect(t, 0))
		data.expectWhole(t, c)
	})
	step(t, "delete", func(t *testing.T) {
		if on.expectVisible != nil {
			on.expectVisible(t)
		}
		c.run(t, "delete").ok(t)
		expectNoListener(t, forwarded)
		c.expectNothingLeft(t, before)
		if left := globs(t, temporary+"/*"); len(left) > 0 {
			t.Errorf("temporary files left behind: %q", left)
		}
		if on.expectNothingLeft != nil {
			on.expectNothingLeft(t)
		}
	})
}

// exposedSockets lists where this machine listens, apart from loopback.
func exposedSockets(t testing.TB) []string {
	t.Helper()
	var exposed []string
	for line := range strings.Lines(host(t, "ss", "--no-header", "--listening", "--numeric", "--tcp", "--udp", "--processes")) {
		fields := strings.Fields(line)
		if fields[0] == "udp" && strings.Contains(line, `"qemu-system`) {
			continue // It sends a guest's datagrams from unconnected sockets, which ss takes for listeners.
		}
		if protocol, local := fields[0], fields[4]; !strings.HasPrefix(local, "127.") && !strings.HasPrefix(local, "[::1]") {
			exposed = append(exposed, protocol+" "+local)
		}
	}
	return exposed
}

// askPatiently sends the API server one request. A paused server holds it, and answers once it goes on.
func (c *cluster) askPatiently(t testing.TB) <-chan error {
	t.Helper()
	config := c.restConfig(t)
	tlsConfig, err := rest.TLSConfigFor(config)
	check(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, config.Host+"/version", nil)
	check(t, err)
	// client-go's own transport would give up on the handshake.
	client := http.Client{Timeout: commandLimit, Transport: &http.Transport{TLSClientConfig: tlsConfig, DisableKeepAlives: true}}
	answered := make(chan error, 1)
	go func() {
		response, err := client.Do(request)
		if err == nil {
			if err = response.Body.Close(); response.StatusCode != http.StatusOK {
				err = errors.New(response.Status)
			}
		}
		answered <- err
	}()
	return answered
}

func frozenAPIServers(t testing.TB) (count int) {
	t.Helper()
	for _, pid := range processes() {
		if processField(pid, "Name") == "kube-apiserver" && isFrozen(t, cgroupOf(t, pid, "freezer")) {
			count++
		}
	}
	return count
}
