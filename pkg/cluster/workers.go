package cluster

import "context"

type workerPlan struct{}

func (s *starter) configureWorkers(ctx context.Context) error { return nil }

func (s *starter) joinWorkers(ctx context.Context, running *instance) error { return nil }
