package qemu

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/localkube/localkube/pkg/driver/remote"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
	"github.com/localkube/localkube/pkg/progress"
)

// subject is a VM on a Linux machine with 8 CPUs and 16 GiB, and what it has reported.
type subject struct {
	*vm
	mu     sync.Mutex
	events []progress.Event
}

func newSubject(t *testing.T) *subject {
	home := filepath.Join(t.TempDir(), "a, "+strings.Repeat("long", 30))
	s := &subject{}
	s.vm = New(remote.Config{
		Profile: &profile.Profile{Name: "shop"}, Dir: filepath.Join(home, "vm"), CacheDir: filepath.Join(home, "cache"),
		Progress: func(event progress.Event) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.events = append(s.events, event)
		},
	}).(*vm)
	s.system, s.architecture, s.imageSite = "linux", "amd64", "no-site:"
	s.capacity = func() (size, error) { return size{8, 16 << 10}, nil }
	return s
}

func (s *subject) warnings() (text string) {
	for _, event := range s.events {
		if event.Kind == progress.KindWarning {
			text += event.Message + "\n"
		}
	}
	return text
}

func qcow2Header(sizeMiB uint64) []byte {
	head := append([]byte("QFI\xfb"), make([]byte, sectorSize-4)...)
	binary.BigEndian.PutUint64(head[24:], sizeMiB<<20)
	return head
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

func write(t testing.TB, path string, content []byte) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in: %s", want, got)
		}
	}
}

// expectFailure looks for the texts in the message and the advice.
func expectFailure(t testing.TB, err error, reason failure.Reason, texts ...string) {
	t.Helper()
	if !failure.Is(err, reason) {
		t.Fatalf("want %s, got %v", reason.ID, err)
	}
	contains(t, err.Error()+"\n"+failure.From(err).Advice, texts...)
}
