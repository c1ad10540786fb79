package bootstrapper

import (
	"crypto/tls"

	certutil "k8s.io/client-go/util/cert"

	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
	"github.com/localkube/localkube/pkg/runner"
	"github.com/localkube/localkube/pkg/textfile"
)

// Where the certificates of an external etcd go in the node.
const (
	externalEtcdCA   = ownDir + "/etcd/ca.crt"
	externalEtcdCert = ownDir + "/etcd/client.crt"
	externalEtcdKey  = ownDir + "/etcd/client.key"
)

func etcdConfig(k profile.KubernetesConfig) etcd {
	if !k.Etcd.Given() {
		return etcd{Local: &component{ExtraArgs: arguments(k, profile.Etcd)}}
	}
	external := &externalEtcd{Endpoints: k.Etcd.Servers}
	if k.Etcd.CAFile != "" {
		external.CAFile = externalEtcdCA
	}
	if k.Etcd.CertFile != "" {
		external.CertFile, external.KeyFile = externalEtcdCert, externalEtcdKey
	}
	return etcd{External: external}
}

// externalEtcdFiles reads and checks the certificates that the user gave for their etcd.
func externalEtcdFiles(e profile.ExternalEtcd) ([]runner.File, error) {
	const largest = 1 << 20
	var files []runner.File
	for _, file := range []struct{ flag, source, target string }{
		{"--etcd-cafile", e.CAFile, externalEtcdCA},
		{"--etcd-certfile", e.CertFile, externalEtcdCert},
		{"--etcd-keyfile", e.KeyFile, externalEtcdKey},
	} {
		if file.source == "" {
			continue
		}
		data, err := textfile.Read(file.source, largest)
		switch {
		case err != nil:
		case file.target == externalEtcdKey:
			_, err = tls.X509KeyPair(files[len(files)-1].Data, data)
		default:
			_, err = certutil.ParseCertsPEM(data)
		}
		if err != nil {
			return nil, failure.Usage.Errorf("%s=%s: %w", file.flag, file.source, err).WithAdvice("Give a PEM file. It is read again on every start.")
		}
		files = append(files, runner.File{Path: file.target, Mode: 0o600, Data: data})
	}
	return files, nil
}
