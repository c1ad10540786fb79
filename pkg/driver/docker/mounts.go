package docker

import "github.com/localkube/localkube/pkg/profile"

func mountFlags(mounts []profile.Mount) []string { return nil }
