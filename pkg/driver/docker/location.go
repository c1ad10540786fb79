package docker

import (
	"context"
	"net/netip"
	"net/url"
	"os"
	"runtime"
	"strings"
)

// location says where the daemon publishes the API server so that this machine can reach it.
type location struct {
	listen        netip.Addr
	apiHost       string
	onThisMachine bool
}

func (d *Driver) locate(ctx context.Context, endpoint string, desktop bool) location {
	if name, remote := remoteHost(endpoint); remote {
		// The name may lead through NAT, so it need not be an address that the daemon can bind.
		return location{listen: netip.IPv4Unspecified(), apiHost: name}
	}
	loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	switch gateway, inContainer := d.ownGateway(ctx); {
	case inContainer && desktop:
		// Docker Desktop publishes on the machine around its VM, and gives containers this name for it.
		return location{listen: loopback, apiHost: "host.docker.internal"}
	case inContainer:
		return location{listen: gateway, apiHost: gateway.String()}
	}
	return location{listen: loopback, apiHost: loopback.String(), onThisMachine: runtime.GOOS == "linux" && !desktop}
}

// remoteHost returns the host of a daemon's endpoint, unless it shares this machine's loopback.
func remoteHost(endpoint string) (string, bool) {
	parsed, err := url.Parse(strings.TrimSpace(endpoint))
	if err != nil || (parsed.Scheme != "tcp" && parsed.Scheme != "ssh") {
		return "", false
	}
	name := parsed.Hostname()
	address, _ := netip.ParseAddr(name)
	if name == "" || strings.EqualFold(name, "localhost") || address.IsLoopback() || address.IsUnspecified() {
		return "", false
	}
	return name, true
}

// ownGateway finds the daemon's host when we run in one of its containers, with its socket mounted.
func (d *Driver) ownGateway(ctx context.Context) (netip.Addr, bool) {
	hostname, err := os.Hostname()
	if _, outside := os.Stat("/.dockerenv"); outside != nil || err != nil {
		return netip.Addr{}, false
	}
	// An error means that this container belongs to another daemon.
	gateways, _ := d.call(ctx, "container", "inspect", "--format", "{{range .NetworkSettings.Networks}}{{.Gateway}} {{end}}", hostname)
	for text := range strings.FieldsSeq(gateways) {
		if gateway, err := netip.ParseAddr(text); err == nil {
			return gateway, true
		}
	}
	return netip.Addr{}, false
}
