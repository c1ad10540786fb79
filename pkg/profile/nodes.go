package profile

func (p *Profile) setNodeCount(asked *int) error { return nil }
