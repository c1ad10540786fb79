package cluster

import "context"

func (s *starter) planPorts(ctx context.Context) error { return nil }

func (s *starter) awaitPorts(ctx context.Context, running *instance) error { return nil }
