package profile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/progress"
)

const lockRetry = 25 * time.Millisecond

func (h Home) locksDir() string { return filepath.Join(string(h), "locks") }

// Lock keeps other commands from changing a profile. While another holds it, Lock waits and says
// for what. The kernel drops the lock when its process dies, so none is ever stale.
func (h Home) Lock(ctx context.Context, name, operation string, report progress.Reporter) (unlock func(), err error) {
	if err := ValidateName(name); err != nil {
		return nil, err
	}
	return h.lock(ctx, "profile-"+name, fmt.Sprintf("profile %q", name), operation, report)
}

// LockAllocation is held while a subnet and a port are chosen, so that no two profiles get the same.
func (h Home) LockAllocation(ctx context.Context) (unlock func(), err error) {
	return h.lock(ctx, "allocation", "the choice of a subnet", "start", nil)
}

// LockConfig is held while ConfigFile is read, changed and written.
func (h Home) LockConfig(ctx context.Context) (unlock func(), err error) {
	return h.lock(ctx, "config", "the saved configuration", "config", nil)
}

func (h Home) lock(ctx context.Context, file, subject, operation string, report progress.Reporter) (func(), error) {
	path := filepath.Join(h.locksDir(), file)
	// The holder's note is a file of its own, because Windows lets nobody read a locked file.
	lock, note := flock.New(path+".lock"), path+".holder"
	holder := ""
	for {
		locked, err := tryLock(lock)
		if err != nil {
			return nil, failure.HostHome.Errorf("locking %s: %w", subject, err).
				WithAdvice("Make %s writable and give it free space, or set LOCALKUBE_HOME to another folder.", string(h))
		}
		if locked {
			// The note is a courtesy: on a full disk, delete must still get its lock.
			_ = os.WriteFile(note, fmt.Appendf(nil, "`localkube %s` (pid %d)\n", operation, os.Getpid()), 0o600)
			return func() {
				_ = os.Remove(note)
				_ = lock.Unlock()
			}, nil
		}
		if now := readHolder(note); now != holder && now != "" {
			holder = now
			report.Info("Waiting for %s to finish with %s", holder, subject)
		}
		select {
		case <-ctx.Done():
			if holder == "" {
				holder = "another localkube command"
			}
			return nil, failure.HostProfileBusy.Errorf("%s is busy with %s: %w", subject, holder, ctx.Err()).
				WithAdvice("Let that command finish, or interrupt it, and try again.")
		case <-time.After(lockRetry):
		}
	}
}

func tryLock(lock *flock.Flock) (bool, error) {
	if err := os.MkdirAll(filepath.Dir(lock.Path()), 0o700); err != nil {
		return false, err
	}
	locked, err := lock.TryLock()
	if errors.Is(err, os.ErrNotExist) {
		return false, nil // a purge took the folder away; the next try makes it again
	}
	return locked, err
}

func readHolder(path string) string {
	note, _ := os.ReadFile(path)
	return strings.TrimSpace(string(note))
}
