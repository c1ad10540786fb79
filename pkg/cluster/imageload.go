package cluster

import "context"

type imagePlan struct{}

func (s *starter) planImages(ctx context.Context) error { return nil }

func (s *starter) loadImages(ctx context.Context, running *instance) error { return nil }

// shareImages gives the nodes at these indexes the images that were loaded before they joined.
func (c *Cluster) shareImages(ctx context.Context, running *instance, joined []int) error { return nil }
