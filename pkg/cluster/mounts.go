package cluster

import "context"

func (s *starter) planMounts(ctx context.Context) error { return nil }
