package main

import (
	"testing"

	"github.com/localkube/localkube/pkg/profile"
)

func TestALonePortIsThisMachinesAndElseTheNodes(t *testing.T) {
	saved, err := profile.ParsePorts([]string{"8080:80", "20001:8080", "20002:30080"})
	check(t, err)
	for text, want := range map[string]int{"8080": 0, "30080": 2} {
		named, err := portsNamed(text, saved)
		check(t, err)
		equal(t, named, saved[want:want+1])
	}
}
