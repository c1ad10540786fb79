//go:build integration && soak

package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"net"
	"path/filepath"
	"testing"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const externalEtcdURL = "https://" + outsideAddress + ":2379"

// writeEtcdCertificate writes one self-signed certificate that serves as CA, server and client.
func writeEtcdCertificate(t *testing.T, dir string) (certFile, keyFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "etcd"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IPAddresses: []net.IP{net.ParseIP(outsideAddress)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	certPEM, err := certutil.EncodeCertificates(&x509.Certificate{Raw: der})
	check(t, err)
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	check(t, err)
	certFile, keyFile = filepath.Join(dir, "etcd.crt"), filepath.Join(dir, "etcd.key")
	writeFile(t, certFile, string(certPEM))
	writeFile(t, keyFile, string(keyPEM))
	return certFile, keyFile
}

// etcdProgram copies the real etcd out of a cluster that runs its own.
func etcdProgram(t *testing.T, dir string) string {
	t.Helper()
	donor, program := newCluster(t, anyDriver()), filepath.Join(dir, "etcd")
	donor.run(t, "start", "--wait=none").ok(t)
	host(t, "cp", fmt.Sprintf("/proc/%d/exe", donor.processNamed(t, "etcd")), program)
	donor.run(t, "delete").ok(t)
	return program
}

func TestSlowExternalEtcd(t *testing.T) {
	newOutside(t)
	c := newCluster(t, anyDriver())
	program := etcdProgram(t, c.dir)
	cert, key := writeEtcdCertificate(t, c.dir)
	flags := []string{"start", "--wait=all", "--etcd-servers=" + externalEtcdURL, "--etcd-cafile=" + cert, "--etcd-certfile=" + cert, "--etcd-keyfile=" + key}

	starting := c.launch(t, flags...)
	starting.awaitOutput(t, "Starting the control plane")
	eventually(t, "the API server's complaint", func() error {
		return c.trySSH(t, "grep -rq 'connection refused' /var/log/pods/*kube-apiserver*").err()
	})
	c.run(t, "wait", "--wait=apiserver", "--wait-timeout=3s").expect(t, 80, "unreachable etcd", "--etcd-servers")
	// Long enough for the API server to give up once.
	time.Sleep(20 * time.Second)

	etcd := launch(t, command(t, "ip", "netns", "exec", outsideNamespace, program, "--data-dir="+filepath.Join(c.dir, "etcd-data"),
		"--listen-client-urls="+externalEtcdURL, "--advertise-client-urls="+externalEtcdURL,
		"--cert-file="+cert, "--key-file="+key, "--trusted-ca-file="+cert, "--client-cert-auth"))
	starting.wait().ok(t)
	equal(t, "the etcd pods", c.kubectl(t, "get", "pods", "--namespace=kube-system", "--selector=component=etcd", "--output=name"), "")
	c.kubectl(t, "create", "configmap", "kept")
	c.run(t, "start", "--etcd-servers=").expect(t, 81, "--etcd-servers")

	c.run(t, "delete").ok(t)
	equal(t, "etcd is running", etcd.running(), true)
	query := fmt.Sprintf(`{"key":%q,"count_only":true}`, base64.StdEncoding.EncodeToString([]byte("/registry/configmaps/default/kept")))
	contains(t, "etcd's answer", host(t, "curl", "--silent", "--show-error", "--cacert", cert, "--cert", cert, "--key", key,
		"--data", query, externalEtcdURL+"/v3/kv/range"), `"count":"1"`)
}
