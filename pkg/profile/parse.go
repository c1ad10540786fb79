package profile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/localkube/localkube/pkg/failure"
)

const longestValue = 8 << 10

// CheckText refuses a value that could not stay one line of a unit file or a manifest.
func CheckText(text string) error {
	if len(text) > longestValue {
		return failure.Usage.Errorf("%s is longer than the limit of %d KiB", quote(text), longestValue>>10)
	}
	hidden := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) }
	if !utf8.ValidString(text) || strings.ContainsFunc(strings.TrimSpace(text), hidden) {
		return failure.Usage.Errorf("%s holds a control character or is not UTF-8", quote(text)).WithAdvice("Type the value again, on one line.")
	}
	return nil
}

// ParseBool reads true and false, and the other words that people use for them.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "false", "f", "no", "n", "off", "0":
		return false, nil
	}
	return false, failure.Usage.Errorf("%s is neither true nor false", quote(text))
}

// ParseNamespace reads the name of a Kubernetes namespace.
func ParseNamespace(text string) (string, error) {
	name := strings.TrimSpace(text)
	if strings.Contains(name, ".") || !dnsNamePattern.MatchString(name) {
		return "", failure.Usage.Errorf("%s cannot be the name of a namespace", quote(text)).
			WithAdvice("Use up to 63 lower-case letters, digits and inner hyphens.")
	}
	return name, nil
}

// ParseContainerRuntime accepts the one runtime that nodes have.
func ParseContainerRuntime(text string) (string, error) {
	if name := strings.ToLower(strings.TrimSpace(text)); name != ContainerRuntime && name != "auto" {
		return "", failure.Usage.Errorf("%s is not available, because node images hold only containerd", quote(text)).
			WithAdvice("Leave the setting out. Images built with Docker run unchanged: `docker save` them, then `localkube image load FILE`.")
	}
	return ContainerRuntime, nil
}

var (
	builtInCNIWords = []string{"", CNIAuto, "true"}
	noCNIWords      = []string{CNINone, "none"}
	cniPluginNames  = []string{"bridge", "calico", "cilium", "flannel", "kindnet", "weave"}
)

// NamesManifest reports whether ParseCNI takes the text for a path.
func NamesManifest(text string) bool {
	words := slices.Concat(builtInCNIWords, noCNIWords, cniPluginNames)
	return !slices.Contains(words, strings.ToLower(strings.TrimSpace(text))) && !strings.Contains(text, "://")
}

// ParseCNI reads "auto", "false" or the path of a manifest, which it makes absolute.
func ParseCNI(text string) (string, error) {
	const forms = "Use --cni=auto for the built-in pod network, --cni=false for none, or save the plugin's manifest and pass --cni=PATH."
	text = strings.TrimSpace(text)
	switch word := strings.ToLower(text); {
	case slices.Contains(builtInCNIWords, word):
		return CNIAuto, nil
	case slices.Contains(noCNIWords, word):
		return CNINone, nil
	case slices.Contains(cniPluginNames, word):
		return "", failure.Usage.Errorf("localkube does not bundle %s", word).WithAdvice(forms)
	case !NamesManifest(text):
		return "", failure.Usage.Errorf("%s is a URL, and the manifest must be a file", quote(text)).WithAdvice(forms)
	}
	path, err := filepath.Abs(text)
	if err != nil {
		return "", failure.Usage.Wrap(err)
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", failure.Usage.Errorf("cannot read the manifest: %w", err).WithAdvice(forms)
	}
	if !info.Mode().IsRegular() {
		return "", failure.Usage.Errorf("the manifest %s is not a regular file", path).WithAdvice(forms)
	}
	return path, nil
}
