//go:build integration

package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/localkube/localkube/examples/goapi/tour"
	"github.com/localkube/localkube/pkg/profile"
)

func TestGoAPI(t *testing.T) {
	user := newCluster(t, anyDriver())
	for _, name := range []string{"HOME", "KUBECONFIG", "DOCKER_HOST", "LOCALKUBE_HOME"} {
		t.Setenv(name, user.env[name])
	}
	settings := profile.Settings{Driver: &user.driver, NativeRoot: &suite.nativeRoot}
	if image := setting("BASE_IMAGE"); image != "" {
		settings.BaseImage = &image
	}
	if version := setting("KUBERNETES_VERSION"); version != "" {
		settings.KubernetesVersion = &version
	}

	var story strings.Builder
	printed := captureOutput(t, func() {
		check(t, tour.Run(t.Context(), tour.Options{Image: busyboxImage, Archive: suite.busybox, Settings: settings}, &story))
	})
	equal(t, "what the example did", story.String(), "deleted web\nrestored web, with 1 pod ready\n")
	equal(t, "what the API printed", printed, "")

	left, err := profile.Home(user.home).Names()
	check(t, err)
	equal(t, "the profiles that are left", len(left), 0)
	_, err = os.Stat(user.kubeconfig)
	equal(t, "the user's kubeconfig was written", err == nil, false)
}

func captureOutput(t *testing.T, action func()) string {
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	check(t, err)
	defer file.Close()
	defer func(stdout, stderr *os.File) { os.Stdout, os.Stderr = stdout, stderr }(os.Stdout, os.Stderr)
	os.Stdout, os.Stderr = file, file
	action()
	return readFile(t, file.Name())
}
