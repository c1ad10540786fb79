package companion

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/gofrs/flock"

	"github.com/localkube/localkube/pkg/progress"
)

const (
	// The work is given up once it has failed this often, each time within shortRun.
	mostFailures = 3
	shortRun     = time.Minute
	restartPause = time.Second
)

// Work ends with one of these when nothing has gone wrong.
var (
	ErrReload   = errors.New("the settings have changed")
	ErrFinished = errors.New("the cluster is no longer running")
)

// Serve is the companion's life. It runs the work, again if that fails, until it is told
// to end or the work keeps failing. It returns at once if another companion is running.
func (c Companion) Serve(ctx context.Context, work func(context.Context, progress.Reporter) error) error {
	lock := flock.New(c.path(lockFile))
	defer lock.Close()
	// Alive holds the lock for an instant.
	claiming, cancel := context.WithTimeout(ctx, time.Second)
	held, err := lock.TryLockContext(claiming, pollInterval/10)
	cancel()
	if !held {
		if errors.Is(err, context.DeadlineExceeded) {
			return nil
		}
		return fmt.Errorf("locking %s: %w", c.path(lockFile), err)
	}

	log, err := c.OpenLog()
	if err != nil {
		return err
	}
	defer log.Close()
	report := logTo(log)
	report.Info("The companion is running as process %d", os.Getpid())

	ctx, dismiss := context.WithCancel(ctx)
	defer dismiss()
	go func() {
		for c.wanted() && pause(ctx, pollInterval) {
			continue
		}
		dismiss()
	}()
	if err := restartLoop(ctx, report, work); err != nil {
		report.Warn("The companion cannot go on: %v", err)
		return err
	}
	report.Info("The companion has ended")
	return nil
}

func restartLoop(ctx context.Context, report progress.Reporter, work func(context.Context, progress.Reporter) error) error {
	for failures := 0; ; {
		began := time.Now()
		err := survive(func() error { return work(ctx, report) })
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, ErrFinished):
			report.Info("Ending, because %v", err)
			return nil
		case errors.Is(err, ErrReload):
			continue
		case time.Since(began) > shortRun:
			failures = 0
		}
		if failures++; failures == mostFailures {
			return err
		}
		report.Warn("Starting over after: %v", err)
		pause(ctx, restartPause)
	}
}

func survive(work func() error) (err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("panic: %v\n%s", panicked, debug.Stack())
		}
	}()
	return work()
}

func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

// logTo starts the file afresh when it is full. A log that cannot be written does not stop the work.
func logTo(log *os.File) progress.Reporter {
	return func(event progress.Event) {
		if info, err := log.Stat(); err == nil && info.Size() > largestLog {
			_ = os.Truncate(log.Name(), 0)
		}
		_, _ = fmt.Fprintf(log, "%s %s\n", time.Now().Format(time.RFC3339), event.Message)
	}
}
