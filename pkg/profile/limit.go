package profile

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/localkube/localkube/pkg/failure"
)

const (
	fewestCPUs  = 2
	mostCPUs    = 4096
	leastMemory = 1800    // MiB
	mostMemory  = 1 << 26 // MiB, 64 TiB

	cpuForms    = "Give a whole number from 2, max or no-limit."
	memoryForms = "Write a size such as 4096 (MiB), 4096mb, 4g or 4Gi, or max or no-limit."
)

var sizePattern = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?) *(?:(b)|([kmgt])i?b?)?$`)

func (l Limit) String() string {
	switch l {
	case NoLimit:
		return "no-limit"
	case Max:
		return "max"
	default:
		return strconv.Itoa(int(l))
	}
}

func limitWord(text string) (Limit, bool) {
	switch strings.ReplaceAll(text, "_", "-") {
	case "max":
		return Max, true
	case "no-limit", "nolimit":
		return NoLimit, true
	}
	return 0, false
}

// ParseCPUs reads a number of CPUs, "max" or "no-limit".
func ParseCPUs(text string) (Limit, error) {
	plain := strings.ToLower(strings.TrimSpace(text))
	if limit, ok := limitWord(plain); ok {
		return limit, nil
	}
	count, err := strconv.Atoi(strings.TrimSuffix(plain, ".0"))
	switch {
	case err != nil || count < 0 || count > mostCPUs:
		return 0, failure.Usage.Errorf("%s is not a number of CPUs", quote(text)).WithAdvice(cpuForms)
	case count < fewestCPUs:
		return 0, failure.InsufficientCores.Errorf("%d is fewer than the %d CPUs that Kubernetes needs", count, fewestCPUs).WithAdvice(cpuForms)
	}
	return Limit(count), nil
}

// ParseMemory reads a size, "max" or "no-limit". A bare number is MiB, and all units are binary.
func ParseMemory(text string) (Limit, error) {
	plain := strings.ToLower(strings.TrimSpace(text))
	if limit, ok := limitWord(plain); ok {
		return limit, nil
	}
	mebibytes, err := parseMebibytes(text, memoryForms)
	if err == nil && mebibytes < leastMemory {
		return 0, failure.InsufficientMemory.Errorf("%s is %d MiB, less than the %d MiB that Kubernetes needs", quote(text), mebibytes, leastMemory).
			WithAdvice(memoryForms)
	}
	return Limit(mebibytes), err
}

func parseMebibytes(text, advice string) (int, error) {
	parts := sizePattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil {
		return 0, failure.Usage.Errorf("%s is not a size", quote(text)).WithAdvice("%s", advice)
	}
	amount, err := strconv.ParseFloat(parts[1], 64)
	shift := map[string]int{"b": -20, "k": -10, "": 0, "m": 0, "g": 10, "t": 20}[parts[2]+parts[3]]
	mebibytes := math.Floor(math.Ldexp(amount, shift))
	if err != nil || mebibytes > mostMemory {
		return 0, failure.Usage.Errorf("%s is more than 64 TiB", quote(text)).WithAdvice("%s", advice)
	}
	return int(mebibytes), nil
}
