package native

import (
	"net/netip"
	"strings"
	"testing"
)

func TestResolverForNodes(t *testing.T) {
	for name, c := range map[string]struct{ facts, file, loopback string }{
		"plain":               {"resolv nameserver 9.9.9.9\r\nresolv search  a.test\n", "nameserver 9.9.9.9\nsearch a.test\n", "invalid IP"},
		"resolved's stub":     {"resolv nameserver 127.0.0.53\nupstream nameserver 10.0.0.2\n", "nameserver 10.0.0.2\n", "invalid IP"},
		"dnsmasq":             {"resolv nameserver 127.0.1.1\nupstream nameserver 10.0.0.2\n", "nameserver 192.168.130.1\n", "127.0.1.1"},
		"stub before a proxy": {"resolv nameserver 127.0.0.53\nupstream nameserver 127.0.2.1\n", "nameserver 192.168.130.1\n", "127.0.2.1"},
		"IPv6 only":           {"resolv nameserver fe80::1%eth0\nresolv # nameserver 1.1.1.1\n", "nameserver 192.168.130.1\n", "invalid IP"},
	} {
		resolver := parseFacts(c.facts).resolver
		if file := string(resolver.file(netip.MustParseAddr("192.168.130.1"))); file != c.file || resolver.loopback.String() != c.loopback {
			t.Errorf("%s: got %q and %s, want %q and %s", name, file, resolver.loopback, c.file, c.loopback)
		}
	}
}

func TestMTUIsTheSmallestOfTheDefaultRoutes(t *testing.T) {
	for facts, want := range map[string]int{"": 1500, "mtu 9000\n": 1500, "mtu 1500\nmtu 1280\n": 1280} {
		if got := parseFacts(facts).mtu; got != want {
			t.Errorf("%q: got %d, want %d", facts, got, want)
		}
	}
}

func FuzzParseFacts(f *testing.F) {
	f.Add("resolv nameserver 127.0.0.53\nupstream options\nmtu x\ncpus -1\n")
	f.Fuzz(func(t *testing.T, output string) {
		file := string(parseFacts(output).resolver.file(netip.MustParseAddr("192.168.130.1")))
		if !strings.HasPrefix(file, "nameserver ") || strings.Contains(file, "\nnameserver 127.") || strings.HasPrefix(file, "nameserver 127.") {
			t.Fatalf("%q gives a resolv.conf that a node cannot use: %q", output, file)
		}
	})
}
