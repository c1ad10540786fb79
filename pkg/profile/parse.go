package profile

import (
	"net/url"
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

// ParseContainerRuntime returns containerd, the one runtime that nodes have, or docker, for which auto-load stands in.
func ParseContainerRuntime(text string) (string, error) {
	switch name := strings.ToLower(strings.TrimSpace(text)); name {
	case ContainerRuntime, "auto":
		return ContainerRuntime, nil
	case "docker":
		return name, nil
	}
	return "", failure.Usage.Errorf("%s is not available, because node images hold only containerd", quote(text)).
		WithAdvice("Leave the setting out. The same images and manifests run on containerd.")
}

// CNIKindnet, as KubernetesConfig.CNI, is the pod network that comes in a kindest/node image.
const CNIKindnet = "kindnet"

var (
	builtInCNIWords = []string{"", CNIAuto, "true", "bridge"}
	noCNIWords      = []string{CNINone, "none"}
	cniPluginNames  = []string{"antrea", "calico", "canal", "cilium", "flannel", "weave"}
)

// IsURL tells a manifest on a server from one in a file.
func IsURL(text string) bool { return strings.Contains(text, "://") }

// NamesManifest reports whether ParseCNI takes the text for a path.
func NamesManifest(text string) bool {
	words := slices.Concat(builtInCNIWords, noCNIWords, cniPluginNames, []string{CNIKindnet})
	return !slices.Contains(words, strings.ToLower(strings.TrimSpace(text))) && !IsURL(text)
}

// ParseCNI reads "auto", "false", "kindnet", or the URL or path of a manifest. It makes a path absolute.
func ParseCNI(text string) (string, error) {
	const forms = "Give the plugin's manifest as --cni=PATH or --cni=URL. The names are auto or bridge for the built-in pod network, kindnet, and false for none."
	text = strings.TrimSpace(text)
	switch word := strings.ToLower(text); {
	case slices.Contains(builtInCNIWords, word):
		return CNIAuto, nil
	case slices.Contains(noCNIWords, word):
		return CNINone, nil
	case word == CNIKindnet:
		return word, nil
	case slices.Contains(cniPluginNames, word):
		return "", failure.Usage.Errorf("localkube does not bundle %s", word).WithAdvice(forms)
	case IsURL(text):
		if address, err := url.Parse(text); err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
			return "", failure.Usage.Errorf("%s is not an http or https URL", quote(text)).WithAdvice(forms)
		}
		return text, nil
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
