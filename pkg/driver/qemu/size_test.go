package qemu

import (
	"fmt"
	"testing"

	"github.com/localkube/localkube/pkg/profile"
)

func TestSizeFitsTheMachine(t *testing.T) {
	for _, test := range []struct {
		limit      profile.Limit
		have, want size
	}{
		{profile.NoLimit, size{8, 16384}, size{2, 4096}},
		{profile.NoLimit, size{4, 6000}, size{2, 3000}},
		{profile.NoLimit, size{1, 3000}, size{2, 2048}},
		{profile.Max, size{8, 16384}, size{8, 15360}},
		{profile.Max, size{1, 2500}, size{2, 2048}},
	} {
		s := newSubject(t)
		s.Profile.CPUs, s.Profile.Memory = test.limit, test.limit
		s.capacity = func() (size, error) { return test.have, nil }
		got, err := s.wantedSize()
		check(t, err)
		equal(t, fmt.Sprint(test.limit, " of ", test.have), got, test.want)
	}
}
