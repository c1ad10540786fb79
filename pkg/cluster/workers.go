package cluster

import "context"

type workerPlan struct{}

func (s *starter) bootWorkers(ctx context.Context, running *instance) (abandon func()) {
	return func() {}
}

func (s *starter) joinWorkers(ctx context.Context, running *instance) error { return nil }
