package kverify

import (
	"slices"
	"strings"
	"unicode"

	"github.com/localkube/localkube/pkg/failure"
)

// The checks' names, as --wait spells them.
const (
	checkAPIServer   = "apiserver"
	checkSystemPods  = "system_pods"
	checkDefaultSA   = "default_sa"
	checkKubelet     = "kubelet"
	checkNodeReady   = "node_ready"
	checkAppsRunning = "apps_running"
	checkExtra       = "extra"
	checkDNS         = "dns"
	checkWebhooks    = "webhooks"
)

// CheckNames lists every check.
func CheckNames() []string {
	return []string{
		checkAPIServer, checkSystemPods, checkDefaultSA, checkKubelet, checkNodeReady,
		checkAppsRunning, checkExtra, checkDNS, checkWebhooks,
	}
}

// ParseChecks turns the values of --wait, each perhaps a comma-separated list, into check names
// in their usual order. The result is empty, and not nil, when no check is asked for.
func ParseChecks(values []string) ([]string, error) {
	asked := map[string]bool{}
	none := ""
	for _, word := range splitWords(values) {
		switch name := strings.ReplaceAll(strings.ToLower(word), "-", "_"); {
		case name == "all" || name == "true":
			for _, name := range CheckNames() {
				asked[name] = true
			}
		case name == "none" || name == "false":
			none = word
		case slices.Contains(CheckNames(), name):
			asked[name] = true
		default:
			return nil, unknownCheck(word, name)
		}
	}
	if none != "" && len(asked) > 0 {
		return nil, failure.Usage.Errorf("--wait cannot have both %q and a check to wait for", none).
			WithAdvice("Give either --wait=none or a list of checks.")
	}
	return slices.DeleteFunc(CheckNames(), func(name string) bool { return !asked[name] }), nil
}

func splitWords(values []string) []string {
	return strings.FieldsFunc(strings.Join(values, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func unknownCheck(word, name string) error {
	const longest = 40 // longer than any name, so the rest adds nothing to the message or the suggestion
	valid := append(CheckNames(), "all", "none")
	name = clip(name, longest)
	nearest := slices.MinFunc(valid, func(a, b string) int { return remoteness(name, a) - remoteness(name, b) })
	return failure.Usage.Errorf("--wait has no check named %q; did you mean %q?", clip(word, longest), nearest).
		WithAdvice("Valid values are %s.", strings.Join(valid, ", "))
}

// remoteness is the edit distance, except that a part of a name ("pods") counts as a near miss.
func remoteness(typed, name string) int {
	if len(typed) > 2 && (strings.Contains(name, typed) || strings.Contains(typed, name)) {
		return 1
	}
	row := make([]int, len(name)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(typed) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(name) {
			if typed[i] != name[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(name)]
}
