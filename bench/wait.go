//go:build linux

package main

import (
	"context"
	"fmt"
	"time"
)

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// retry calls try until it succeeds. Out of time, it returns the last error that had another cause.
func retry(ctx context.Context, within, pause time.Duration, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	var last error
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if err := sleep(ctx, pause); err != nil {
			return fmt.Errorf("%w: %w", err, last)
		}
	}
}
