package kverify

import (
	"context"
	"sync"
	"time"
)

// shared lets probes that run together make one reading, because a command in a node is costly.
type shared[T any] struct {
	read func(context.Context) (T, error)

	mutex  sync.Mutex
	newest *reading[T]
	good   T
}

type reading[T any] struct {
	began time.Time
	done  chan struct{}
	value T
	err   error
	// cutShort is true if the context of whoever began it ended first.
	cutShort bool
}

// get returns a reading begun at asOf or later. Callers must not change it.
func (s *shared[T]) get(ctx context.Context, asOf time.Time) (T, error) {
	s.mutex.Lock()
	r := s.newest
	if r != nil && !r.began.Before(asOf) {
		s.mutex.Unlock()
		select {
		case <-r.done:
			if r.cutShort && !expired(ctx) {
				return s.get(ctx, r.began.Add(time.Nanosecond)) // any reading but that one
			}
			return r.value, r.err
		case <-ctx.Done():
			var none T
			return none, ctx.Err()
		}
	}
	r = &reading[T]{began: time.Now(), done: make(chan struct{})}
	s.newest = r
	s.mutex.Unlock()

	defer close(r.done)
	if r.value, r.err = s.read(ctx); r.err == nil {
		s.mutex.Lock()
		s.good = r.value
		s.mutex.Unlock()
	}
	r.cutShort = r.err != nil && expired(ctx)
	return r.value, r.err
}

// last returns the last reading that succeeded, or the zero value.
func (s *shared[T]) last() T {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.good
}
