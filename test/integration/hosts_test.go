//go:build integration

package integration

import (
	"crypto/tls"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/localkube/localkube/pkg/profile"
)

const (
	// deadProxy is a port on which nothing listens.
	deadProxy = "http://127.0.0.1:9"
	noDocker  = "unix:///run/no-docker.sock"
)

// TestOfficeNetwork has a proxy, a company CA and systemd-resolved's stub.
func TestOfficeNetwork(t *testing.T) {
	preferring(t, native, func(t *testing.T, driver string) {
		internet := newOutside(t)
		replaceFile(t, "/run/systemd/resolve/resolv.conf", "nameserver "+outsideAddress+"\n")
		replaceFile(t, "/etc/resolv.conf", "nameserver 127.0.0.53\noptions edns0 trust-ad\nsearch .\n")
		// The real stub answers dockerd, which asks from the host's loopback, but never a node.
		if driver == docker {
			stub, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp4", "127.0.0.53:53")
			check(t, err)
			defer stub.Close()
			go internet.serveDNS(stub)
		}

		const secureHost = "secure" + outsideDomain
		chain, key, err := cert.GenerateSelfSignedCertKey(secureHost, nil, nil)
		check(t, err)
		pair, err := tls.X509KeyPair(chain, key)
		check(t, err)
		secure := internet.webServer(t, "443")
		secure.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
		secure.StartTLS()

		c := newCluster(t, driver)
		authority := pemCertificate.FindAllString(string(chain), -1)[1]
		writeFile(t, filepath.Join(profile.Home(c.home).CertsDir(), "Company CA.pem"), strings.ReplaceAll(authority, "\n", "\r\n"))
		// The web server outside answers any request, so it serves as a proxy.
		const proxy = "http://user:p%40ss$word@" + outsideAddress + ":80"
		c.env["HTTP_PROXY"], c.env["https_proxy"], c.env["NO_PROXY"] = proxy, proxy, secureHost
		c.start(t)
		c.loadBusybox(t)
		c.expectWorkingPods(t)

		t.Run("proxy", func(t *testing.T) {
			equal(t, "the number of the cluster's own requests that went to the proxy", internet.requests.Load(), 0)
			p := c.profile(t)
			env := c.environmentOf(t, "containerd")
			equal(t, "containerd's HTTP_PROXY", env["HTTP_PROXY"], proxy)
			equal(t, "containerd's HTTPS_PROXY", env["HTTPS_PROXY"], proxy)
			contains(t, "containerd's NO_PROXY", env["NO_PROXY"], secureHost, ".svc",
				p.Subnet.String(), p.KubernetesConfig.PodCIDR.String(), p.KubernetesConfig.ServiceCIDR.String())
			equal(t, "the proxy settings of ssh", c.ssh(t, `echo "$HTTPS_PROXY $NO_PROXY"`), proxy+" "+env["NO_PROXY"])
			// Logs come from kubelet through the API server, which must not ask the proxy.
			c.runPod(t, "echo direct").expect(t, 0, "direct")
			c.trySSH(t, "crictl pull registry"+outsideDomain+"/any:1")
			if internet.requests.Load() == 0 {
				t.Error("an image pull did not go through the proxy")
			}
		})
		t.Run("stub resolver", func(t *testing.T) { internet.expectReachedFrom(t, c) })
		t.Run("extra CA", func(t *testing.T) {
			equal(t, "the answer over TLS", c.ssh(t, "curl -sS --max-time 30 https://"+secureHost), outsideAnswer)
			// It is no registry, so the pull fails, but only after containerd has trusted it.
			requests := internet.requests.Load()
			if pull := c.trySSH(t, "crictl pull "+secureHost+"/any:1"); internet.requests.Load() == requests {
				t.Errorf("containerd does not trust the CA: %s", pull)
			}
		})
		t.Run("leaving the office", func(t *testing.T) {
			c.run(t, "stop").ok(t)
			delete(c.env, "HTTP_PROXY")
			delete(c.env, "https_proxy")
			check(t, os.RemoveAll(profile.Home(c.home).CertsDir()))
			c.start(t)
			equal(t, "containerd's HTTPS_PROXY", c.environmentOf(t, "containerd")["HTTPS_PROXY"], "")
			c.trySSH(t, "curl -sS --max-time 30 https://"+secureHost).expect(t, 1, "certificate")
		})
	})
}

func (c *cluster) environmentOf(t testing.TB, program string) map[string]string {
	t.Helper()
	env := map[string]string{}
	for entry := range strings.SplitSeq(readFile(t, fmt.Sprintf("/proc/%d/environ", c.processNamed(t, program))), "\x00") {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

// TestOrdinaryUserWithoutDocker expects the native driver to be chosen, and to work through sudo.
func TestOrdinaryUserWithoutDocker(t *testing.T) {
	c := newCluster(t, native)
	nobody, err := lookUpAccount("nobody")
	check(t, err)
	// The shared cache is root's, so the user gets the image as one on an air-gapped machine would.
	archive := filepath.Join(c.dir, "node.tar")
	if c.env["LOCALKUBE_BASE_IMAGE"] == "" {
		c.run(t, "node-image", "export", archive, setting("KUBERNETES_VERSION")).ok(t)
		c.env["LOCALKUBE_BASE_IMAGE"] = archive
	}
	check(t, os.Remove(profile.Home(c.home).CacheDir()))
	check(t, nobody.own(c.dir))
	// The mount is private to the seal, so the machine's own sudo rules never change.
	mountSmallDisk(t, "/etc/sudoers.d", "64k")
	before := c.inventory(t)

	c.user, c.env["DOCKER_HOST"], c.env["LOCALKUBE_DRIVER"] = nobody, noDocker, ""
	c.run(t, "start").expect(t, 55, "docker", "native", "sudo")
	c.run(t, "start", "--driver=docker").expect(t, 63)
	// This user has no session, so on cgroup v2 nothing is delegated.
	c.run(t, "start", "--driver=podman").expect(t, 69, "rootless Podman", "cgroup", "as root")
	c.run(t, "start", "--driver=native").expect(t, 67, "sudo")

	check(t, os.WriteFile("/etc/sudoers.d/nobody", []byte("nobody ALL=(root) NOPASSWD: ALL\n"), 0o440))
	defer c.cleanUp(t) // while sudo still allows it
	c.start(t).expect(t, 0, "native", "Docker does not answer")
	data := c.leaveKeepsake(t)
	equal(t, "the user in the node", c.ssh(t, "id -un"), "root")
	c.run(t, "pause", "--node-wide").ok(t)
	c.expectState(t, stateFrozen)
	c.run(t, "stop").ok(t)
	c.start(t)
	data.expectWhole(t, c)
	check(t, filepath.Walk(c.dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Sys().(*syscall.Stat_t).Uid != nobody.credential.Uid {
			t.Errorf("%s is not the user's", path)
		}
		return err
	}))
	c.run(t, "delete").ok(t)

	c.user, c.env["DOCKER_HOST"] = suite.user, suite.dockerHost
	c.expectNothingLeft(t, before)
}

func TestDoctor(t *testing.T) {
	c := newCluster(t, anyDriver())
	contains(t, "the report", strings.ToLower(c.run(t, "doctor").ok(t)),
		"docker", "podman", "native", "cgroup", "memory", "disk", "inotify", "proxy", "/24 is free")

	c.env["DOCKER_HOST"], c.env["HTTPS_PROXY"] = noDocker, deadProxy
	contains(t, "the report with no Docker and a proxy on loopback", c.run(t, "doctor").output(), "Start Docker", "HTTPS_PROXY", "loopback")
}
