package profile

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/localkube/localkube/pkg/failure"
)

func TestParsePorts(t *testing.T) {
	for text, want := range map[string]string{
		"8080:80":                 "[127.0.0.1:8080:80/tcp]",
		"53:53/UDP":               "[127.0.0.1:53:53/udp]",
		"80":                      "[127.0.0.1:0:80/tcp]",
		"0.0.0.0::80":             "[0.0.0.0:0:80/tcp]",
		"[::1]:8080:80/tcp":       "[[::1]:8080:80/tcp]",
		"65534-65535:1-2":         "[127.0.0.1:65534:1/tcp 127.0.0.1:65535:2/tcp]",
		"80-81":                   "[127.0.0.1:0:80/tcp 127.0.0.1:0:81/tcp]",
		"127.0.0.2:8000-8009:443": "[127.0.0.2:8000-8009:443/tcp]",
	} {
		if got, err := ParsePorts([]string{text}); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%q gives %v, %v; want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "not a port", "80:": "not a port", "80:0": "not a port", "70000:80": "not a port", "90-80:80": "rising", "+80": "not a port",
		"1-2:1-3": "as many", "80:80-81": "as many", "80/sctp": "only tcp and udp", "localhost:80:80": "not an IP address", "1-65535": "at most",
	} {
		if _, err := ParsePorts([]string{text}); !failure.Is(err, failure.Usage) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want a refusal with %q", text, err, want)
		}
	}
}

func FuzzPortsSurviveSaving(f *testing.F) {
	for _, seed := range []string{"80", "[::]:1-3:4-6/udp", "::ffff:1.2.3.4:5-9:6", ":0:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ports, err := ParsePorts([]string{text})
		if err != nil {
			return
		}
		var read []Port
		saved, _ := json.Marshal(ports)
		if err := json.Unmarshal(saved, &read); err != nil || !slices.Equal(read, ports) {
			t.Fatalf("%q is saved as %s and read as %v, %v", text, saved, read, err)
		}
	})
}
