//go:build integration

package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/localkube/localkube/pkg/profile"
)

// readersDeploy is the folder of manifests that the CI page takes its reader to have.
const readersDeploy = `
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - {name: app, image: "` + busyboxImage + `", command: [sleep, "3600"]}
`

// TestManual runs the pages that a newcomer copies from. What they would pull is put there first.
func TestManual(t *testing.T) {
	t.Run("getting-started", func(t *testing.T) {
		c := newReader(t)
		c.docker(t, "load", "--input", suite.busybox)
		c.docker(t, "tag", busyboxImage, "busybox:1.37")
		t.Cleanup(func() { c.docker(t, "rmi", "--force", "busybox:1.37", "hello:dev") })
		c.follow(t, "getting-started.md")
	})
	t.Run("ci", func(t *testing.T) {
		c := newReader(t)
		writeFile(t, filepath.Join(c.dir, "deploy", "app.yaml"), readersDeploy)
		c.env["LOCALKUBE_IMAGES"] = suite.busybox
		c.follow(t, "ci.md")
	})
	t.Run("gitlab", testGitLabJob)
}

// testGitLabJob runs the CI page's job as a pipeline with a warm cache would, but for the lines that prepare its container.
func testGitLabJob(t *testing.T) {
	var file struct {
		Job struct {
			Variables map[string]string `json:"variables"`
			Before    []string          `json:"before_script"`
			Script    []string          `json:"script"`
			After     []string          `json:"after_script"`
			Artifacts struct {
				Paths []string `json:"paths"`
			} `json:"artifacts"`
		} `json:"e2e"`
	}
	_, block, _ := strings.Cut(manualPage(t, "ci.md"), "```yaml\ne2e:")
	block, _, _ = strings.Cut(block, "```")
	check(t, yaml.Unmarshal([]byte("e2e:"+block), &file))
	job := file.Job

	c := newReader(t)
	if setting("BASE_IMAGE") == "" {
		c.run(t, "node-image", "export", "node.tar", setting("KUBERNETES_VERSION")).ok(t)
	}
	// The job purges its cache, so it must not be the shared one.
	check(t, os.Remove(profile.Home(c.home).CacheDir()))
	writeFile(t, filepath.Join(c.dir, "deploy", "app.yaml"), readersDeploy)
	writeFile(t, filepath.Join(c.dir, "Makefile"), "e2e:\n\tlocalkube kubectl -- exec app -- echo the app answers\n")
	runner := strings.NewReplacer("$CI_BUILDS_DIR", c.dir, "$CI_JOB_ID", "7")
	for name, value := range job.Variables {
		c.env[name] = runner.Replace(value)
	}
	c.env["LOCALKUBE_IMAGES"], c.env["LOCALKUBE_KUBERNETES_VERSION"] = suite.busybox, setting("KUBERNETES_VERSION")

	own := slices.DeleteFunc(job.Before, func(line string) bool { return !strings.Contains(line, "localkube ") })
	c.runScript(t, strings.Join(slices.Concat(own, job.Script, job.After), "\n")).expect(t, 0, "\nthe app answers\n")
	contains(t, "the artifact", readFile(t, filepath.Join(c.dir, job.Artifacts.Paths[0])), "kube-apiserver")
	c.run(t, "status").expect(t, 85)
}

func manualPage(t *testing.T, name string) string {
	t.Helper()
	return strings.ReplaceAll(readFile(t, filepath.Join("..", "..", "site", "content", name)), "\r\n", "\n")
}

func (c *cluster) runScript(t *testing.T, commands string) result {
	t.Helper()
	return launch(t, c.command(t, "env", "--unset=LOCALKUBE_PROFILE", "bash", "-euo", "pipefail", "-c", commands)).wait()
}

// newReader has localkube on the PATH, and leaves the choice of a driver to it.
func newReader(t *testing.T) *cluster {
	c := newCluster(t, "").sibling(t, "localkube", "")
	c.env["PATH"] = filepath.Dir(suite.binary) + ":" + c.env["PATH"]
	c.env["LOCALKUBE_OFFLINE"] = "true"
	return c
}

// A text block right after a block of commands is the end of what they print.
var commandsAndOutput = regexp.MustCompile("(?ms)^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?")

// follow runs each sh block of a page in turn. The page must leave no cluster behind.
func (c *cluster) follow(t *testing.T, page string) {
	t.Helper()
	text := manualPage(t, page)
	if !strings.Contains(text, "```sh\n") {
		t.Fatalf("%s has no commands", page)
	}
	for _, block := range commandsAndOutput.FindAllStringSubmatch(text, -1) {
		commands, shown := block[1], block[2]
		ran := c.runScript(t, commands).expect(t, 0)
		if !strings.HasSuffix(ran.stdout, shown) {
			t.Fatalf("%s shows the output %q for %s", page, shown, ran)
		}
		t.Log(ran.output())
	}
	if _, err := os.Stat(profile.Home(c.home).Dir(c.name)); err == nil {
		t.Errorf("%s does not delete its cluster", page)
	}
}
