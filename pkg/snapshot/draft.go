package snapshot

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/natefinch/atomic"

	"github.com/localkube/localkube/pkg/failure"
)

const (
	draftPrefix = ".localkube-snapshot-draft-"
	// abandonedAfter is how long a draft must have been left alone before its writer counts as killed.
	abandonedAfter = time.Hour
)

// draft is a file of mode 0600 that gets its name once it is whole.
type draft struct{ *os.File }

func newDraft(dir string) (*draft, error) {
	removeAbandonedDrafts(dir)
	file, err := os.CreateTemp(dir, draftPrefix)
	if err != nil {
		return nil, failure.HostSnapshot.Errorf("cannot write in %s: %w", dir, errors.Unwrap(err))
	}
	return &draft{file}, nil
}

func (d *draft) publish(path string) error {
	if err := errors.Join(d.Sync(), d.Close()); err != nil {
		return failure.HostSnapshot.Wrap(err)
	}
	return failure.HostSnapshot.Wrap(atomic.ReplaceFile(d.Name(), path))
}

// discard does nothing to a draft that was published.
func (d *draft) discard() {
	_ = d.Close()
	_ = os.Remove(d.Name())
}

func removeAbandonedDrafts(dir string) {
	entries, _ := os.ReadDir(dir) // what is missed now goes the next time
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), draftPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
