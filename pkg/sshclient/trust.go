package sshclient

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/textfile"
)

const largestKnownHosts = 16 << 20

// Trust says which key a host may show. With no pinned key and no entry in KnownHosts, any will do.
type Trust struct {
	Pinned ssh.PublicKey
	// KnownHosts names files that need not exist. A key that they list is taken in place of the pinned one.
	KnownHosts []string
	// Advice is given when a key is not the pinned one.
	Advice string
}

// judge decides on the key of one connection.
type judge struct {
	Trust
	address string
	listed  ssh.HostKeyCallback
	// origins says where each line that listed has read came from.
	origins  []origin
	accepted ssh.PublicKey
}

type origin struct {
	file      string
	line      int
	authority bool
}

func (t Trust) judge(address string) (*judge, error) {
	j := &judge{Trust: t, address: address}
	var usable strings.Builder
	for _, path := range t.KnownHosts {
		text, err := textfile.Read(path, largestKnownHosts)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, failure.SSHHostKey.Errorf("reading the known hosts: %w", err)
		}
		for index, line := range strings.Split(string(text), "\n") {
			if entry, marker, ok := cleanEntry(line); ok {
				usable.WriteString(entry + "\n")
				j.origins = append(j.origins, origin{path, index + 1, marker == "cert-authority"})
			}
		}
	}
	var err error
	if j.listed, err = parseKnownHosts(usable.String()); err != nil {
		return nil, failure.SSHHostKey.Errorf("reading %s: %w", strings.Join(t.KnownHosts, " and "), err)
	}
	return j, nil
}

// cleanEntry passes over a line that cannot be read, as OpenSSH does. The library would refuse the whole file.
func cleanEntry(line string) (entry, marker string, ok bool) {
	fields, wanted := strings.Fields(line), 3
	if len(fields) > 0 && strings.HasPrefix(fields[0], "@") {
		wanted++
	}
	entry = strings.Join(fields[:min(wanted, len(fields))], " ")
	marker, _, _, _, _, err := ssh.ParseKnownHosts([]byte(entry))
	return entry, marker, err == nil && slices.Contains([]string{"", "cert-authority", "revoked"}, marker)
}

// parseKnownHosts goes through a file, because the library reads nothing else.
func parseKnownHosts(entries string) (ssh.HostKeyCallback, error) {
	if entries == "" {
		return knownhosts.New()
	}
	file, err := os.CreateTemp("", "known_hosts")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(entries)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return knownhosts.New(file.Name())
}

func (j *judge) lookUp(key ssh.PublicKey) error {
	return j.listed(j.address, &net.TCPAddr{IP: net.IPv4zero}, key)
}

// entries returns those for the host, which the library tells only of a key that is not among them.
func (j *judge) entries() []knownhosts.KnownKey {
	stranger, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize)) // the size is right
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](j.lookUp(stranger)); ok {
		return mismatch.Want
	}
	return nil
}

// algorithms puts the kinds of key that are known first. A host has several, and another would pass for a changed one.
func (j *judge) algorithms() []string {
	var wanted []string
	want := func(key ssh.PublicKey) {
		if key.Type() == ssh.KeyAlgoRSA {
			wanted = append(wanted, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		} else {
			wanted = append(wanted, key.Type())
		}
	}
	if j.Pinned != nil {
		want(j.Pinned)
	}
	for _, entry := range j.entries() {
		if j.origins[entry.Line-1].authority {
			wanted = append(wanted, ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoRSASHA512v01)
		} else {
			want(entry.Key)
		}
	}
	return append(wanted, ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
}

func (j *judge) check(_ string, _ net.Addr, shown ssh.PublicKey) error {
	key := shown
	if certificate, ok := shown.(*ssh.Certificate); ok {
		key = certificate.Key
	}
	verdict, entries := j.lookUp(key), j.entries()
	refuse := func(why string) *failure.Error {
		return failure.SSHHostKey.Errorf("the host key of %s %s; it now shows %s %s", j.address, why, key.Type(), ssh.FingerprintSHA256(key))
	}
	switch revoked, isRevoked := errors.AsType[*knownhosts.RevokedError](verdict); {
	case isRevoked:
		return refuse("is revoked in " + j.origins[revoked.Revoked.Line-1].String()).WithAdvice("Give the host a new key.")
	case verdict == nil, j.lookUp(shown) == nil, j.Pinned != nil && sameKey(j.Pinned, key):
	case j.Pinned != nil:
		return refuse("has changed from "+ssh.FingerprintSHA256(j.Pinned)).WithAdvice("%s", j.Advice)
	case len(entries) > 0:
		where := j.origins[entries[0].Line-1]
		return refuse("has changed from the one in "+where.String()).
			WithAdvice("Someone may be in between. If the host really has a new key, run `ssh-keygen -f %s -R '%s'`.", where.file, knownhosts.Normalize(j.address))
	}
	if j.accepted == nil {
		j.accepted = key
	}
	return nil
}

func (o origin) String() string { return fmt.Sprintf("%s, line %d", o.file, o.line) }
