//go:build integration

package integration

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/localkube/localkube/internal/node/imagetest"
)

func TestOwnImage(t *testing.T) {
	preferring(t, native, func(t *testing.T, driver string) {
		c := borrow(t, oneNode.on(driver))
		remote := newGuardedRegistry(t)
		remote.push(t, "own:latest", busyboxWithVersion(t, "the registry's"))
		image := remote.serveInNode(t, c) + "/own"
		manifest := c.writeDeployment(t, image)
		running := func(t *testing.T) string { return c.kubectl(t, "exec", "deployment/own", "--", "cat", "/version") }
		has := func(t *testing.T, id string) bool { return strings.Contains(c.ssh(t, "crictl images --quiet"), id) }

		first, _ := c.loadVersion(t, image, "one")
		step(t, "a loaded image runs although the policy is Always", func(t *testing.T) {
			c.run(t, "apply", manifest).ok(t)
			equal(t, "the policy", c.kubectl(t, "get", "pods", "--output=jsonpath={..imagePullPolicy}"), "Always")
			equal(t, "the version", running(t), "one")
			c.run(t, "image", "load", filepath.Join(c.dir, "own.tar")).expect(t, 0, "already loaded")
		})
		step(t, "apply rolls a workload onto a rebuild, and unused builds go", func(t *testing.T) {
			second, loaded := c.loadVersion(t, image, "two")
			loaded.expect(t, 0, "still run the old", "default/own-")
			c.loadVersion(t, image, "three")
			equal(t, "the build in use is kept", has(t, first), true)
			equal(t, "the unused build is kept", has(t, second), false)
			c.run(t, "apply", manifest).expect(t, 0, "Restarting Deployment default/own")
			equal(t, "the version", running(t), "three")
			equal(t, "a second apply restarts", strings.Contains(c.run(t, "apply", manifest).expect(t, 0).output(), "Restarting"), false)
			eventually(t, "kubelet to remove the old container", func() error {
				if strings.Contains(c.ssh(t, "crictl ps --all --output=json"), first) {
					return fmt.Errorf("one still has %s", first)
				}
				return nil
			})
			c.run(t, "image", "prune").expect(t, 0, "Removed "+first[:19])
		})
		slowStep(t, "replaced builds that came with a digest go, unless a workload pins it", func(t *testing.T) {
			const tag = "localkube.test/oci:dev"
			pinned, digest := c.loadOCI(t, tag, "pinned")
			c.kubectl(t, "create", "deployment", "pins", "--replicas=0", "--image="+tag+"@"+digest)
			unused, _ := c.loadOCI(t, tag, "unused")
			c.loadOCI(t, tag, "last")
			equal(t, "the unused build is kept", has(t, unused), false)
			c.run(t, "image", "prune").ok(t)
			equal(t, "the pinned build is kept", has(t, pinned), true)
		})
		step(t, "rm and pull give the name back to the registry", func(t *testing.T) {
			equal(t, "downloads so far", remote.downloads.Load(), 0)
			c.run(t, "image", "tag", image, image+":kept").ok(t)
			c.run(t, "image", "rm", image).ok(t)
			equal(t, "the version after rm", c.runToEnd(t, pullingPod(image)).ok(t), "the registry's")
			c.run(t, "image", "pull", image+":kept").expect(t, 80, "not found")
			c.ssh(t, "crictl pull "+image+":kept") // still loaded, as the pull failed
			remote.push(t, "own:kept", busyboxWithVersion(t, "the registry's"))
			c.run(t, "image", "pull", image+":kept").ok(t)
			equal(t, "the images of both names", c.ssh(t, "crictl inspecti "+image+" "+image+":kept | grep '\"id\"' | sort -u | wc -l"), "1")
		})
		step(t, "a failed pull tells of the engine's image", func(t *testing.T) {
			c.docker(t, "load", "--input", suite.busybox)
			c.docker(t, "tag", busyboxImage, image+":built")
			defer c.docker(t, "rmi", image+":built")
			contains(t, "the refusal", c.failedPull(t, pullingPod(image+":built")), "not found")
			contains(t, "the problems", c.run(t, "logs", "--problems").output(), "Your docker has", "localkube image load "+image+":built")
		})
		step(t, "prune --all removes unused tags, and spares the cluster's own", func(t *testing.T) {
			const own = "crictl images | grep -e registry.k8s.io/ -e local-path | sort"
			defer c.loadBusybox(t) // for the next borrower
			unused, _ := c.loadOCI(t, "localkube.test/tilt:build-1", "build 1")
			named, _ := c.loadOCI(t, "localkube.test/tilt:build-2", "build 2")
			c.kubectl(t, "create", "cronjob", "yearly", "--schedule=0 0 29 2 *", "--image=localkube.test/tilt:build-2")
			before := strings.Fields(c.ssh(t, own))
			c.run(t, "image", "prune", "--all").expect(t, 0, "Removed "+unused[:19]+" localkube.test/tilt:build-1")
			equal(t, "the unused image is kept", has(t, unused), false)
			equal(t, "the CronJob's image is kept", has(t, named), true)
			equal(t, "the node image's own", strings.Join(strings.Fields(c.ssh(t, own)), " "), strings.Join(before, " "))
		})
	})
}

func TestPullCache(t *testing.T) {
	preferring(t, native, func(t *testing.T, driver string) {
		c := borrow(t, oneNode.on(driver))
		remote := newGuardedRegistry(t)
		host := remote.serveInNode(t, c)
		// The cache outlives a test, so each has content of its own.
		image, version := host+"/private/app:1", rand.Text()
		content := busyboxWithVersion(t, version)
		remote.push(t, "private/app:1", content)
		c.kubectl(t, "create", "secret", "docker-registry", "login", "--docker-server="+host, "--docker-username="+guardedUser, "--docker-password="+guardedPassword)
		withLogin := func(t *testing.T) string {
			pod := pullingPod(image)
			pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "login"}}
			return c.runToEnd(t, pod).ok(t)
		}
		equal(t, "the version", withLogin(t), version)
		blobs := c.awaitCached(t, content)
		c.run(t, "cache", "list").expect(t, 0, "pulled layers")

		step(t, "a pod with no login is refused a private image in the cache", func(t *testing.T) {
			c.forget(t, image, content, blobs)
			contains(t, "the refusal by tag", c.failedPull(t, pullingPod(image)), "pull access denied")
			contains(t, "the refusal by digest", c.trySSH(t, "crictl pull "+host+"/private/app@sha256:"+blobs[0]).output(), "pull access denied")
		})
		step(t, "a second pull downloads only what is damaged", func(t *testing.T) {
			c.ssh(t, "printf x | dd conv=notrunc status=none of="+pullCache+blobs[2])
			remote.downloads.Store(0)
			equal(t, "the version", withLogin(t), version)
			equal(t, "downloads", remote.downloads.Load(), 1)
		})
		step(t, "a moved tag gives the new image", func(t *testing.T) {
			remote.push(t, "private/app:1", busyboxWithVersion(t, "moved"+version))
			equal(t, "the version", withLogin(t), "moved"+version)
		})
		step(t, "the registry's own refusal is shown", func(t *testing.T) {
			remote.push(t, "public:1", busyboxWithVersion(t, "public"+version))
			remote.limited.Store(true)
			defer remote.limited.Store(false)
			contains(t, "the refusal", c.trySSH(t, "crictl pull "+host+"/public:1").output(), "429 Too Many Requests")
		})
		step(t, "a pull works without the cache", func(t *testing.T) {
			id, _ := c.loadVersion(t, image, "loaded")
			c.ssh(t, "mount -t tmpfs -o ro tmpfs "+pullCache+" && crictl pull "+host+"/public:1")
			contains(t, "a pull of a loaded name", c.ssh(t, "crictl pull "+image+" && umount --lazy "+pullCache), id)
		})
	})
}

const pullCache = "/kind/pulls/v1/"

func (c *cluster) writeDeployment(t testing.TB, image string) string {
	t.Helper()
	manifest := filepath.Join(c.dir, "own.yaml")
	writeFile(t, manifest, fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: own}, spec: {selector: {matchLabels: {app: own}},
  template: {metadata: {labels: {app: own}}, spec: {terminationGracePeriodSeconds: 0, containers: [{name: main, image: %q, command: [sleep, "3600"]}]}}}}`, image))
	return manifest
}

// loadVersion returns the image's ID, and what the load said.
func (c *cluster) loadVersion(t testing.TB, image, version string) (string, result) {
	t.Helper()
	tag, err := name.NewTag(image)
	check(t, err)
	content, path := busyboxWithVersion(t, version), filepath.Join(c.dir, "own.tar")
	check(t, tarball.WriteToFile(path, tag, content))
	id, err := content.ConfigName()
	check(t, err)
	return id.String(), c.run(t, "image", "load", path).expect(t, 0)
}

// loadOCI loads an archive that has digests, as that of a current engine does. It returns the image's ID and one of those.
func (c *cluster) loadOCI(t testing.TB, image, version string) (id, digest string) {
	t.Helper()
	content, path := busyboxWithVersion(t, version), filepath.Join(c.dir, "oci.tar")
	writeFile(t, path, string(imagetest.PartialArchive(t, image, content)))
	c.run(t, "image", "load", path).ok(t)
	config, err := content.ConfigName()
	check(t, err)
	return config.String(), imagetest.PartialIndexDigest(t, content).String()
}

func pullingPod(image string) *corev1.Pod {
	pod := busyboxPod("cat /version")
	pod.Spec.Containers[0].Image, pod.Spec.Containers[0].ImagePullPolicy = image, corev1.PullAlways
	return pod
}

// failedPull returns why the pod did not get its image, and leaves the pod.
func (c *cluster) failedPull(t testing.TB, pod *corev1.Pod) (why string) {
	t.Helper()
	pods := c.client(t).CoreV1().Pods(pod.Namespace)
	pod, err := pods.Create(t.Context(), pod, metav1.CreateOptions{})
	check(t, err)
	eventually(t, "the pull to fail", func() error {
		current, err := pods.Get(t.Context(), pod.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, status := range current.Status.ContainerStatuses {
			if waiting := status.State.Waiting; waiting != nil && strings.Contains(waiting.Reason, "ImagePull") {
				why = waiting.Message
				return nil
			}
		}
		return fmt.Errorf("its status is %s", &current.Status)
	})
	return why
}

// awaitCached returns the digits of the image's manifest, configuration and last layer, once the cache has those.
func (c *cluster) awaitCached(t testing.TB, image v1.Image) []string {
	t.Helper()
	digest, err := image.Digest()
	check(t, err)
	manifest, err := image.Manifest()
	check(t, err)
	blobs := []string{digest.Hex, manifest.Config.Digest.Hex, manifest.Layers[len(manifest.Layers)-1].Digest.Hex}
	eventually(t, "the cache to take the image", func() error { return c.trySSH(t, "cd "+pullCache+" && ls "+strings.Join(blobs, " ")).err() })
	return blobs
}

// forget removes an image, and returns once containerd has dropped its content and its last layer's files.
// Those stay until kubelet has removed the last container, and a pull asks for no layer that is still unpacked.
func (c *cluster) forget(t testing.TB, image string, content v1.Image, blobs []string) {
	t.Helper()
	config, err := content.ConfigFile()
	check(t, err)
	chainID := config.RootFS.DiffIDs[0].String()
	for _, layer := range config.RootFS.DiffIDs[1:] {
		chainID = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(chainID+" "+layer.String())))
	}
	unpacked := "ctr --namespace k8s.io snapshots info " + chainID
	c.ssh(t, unpacked)
	c.run(t, "image", "rm", image).ok(t)
	eventually(t, "containerd to drop the image", func() error {
		return c.trySSH(t, "! "+unpacked+" && ! ls /var/lib/containerd/*content/blobs/sha256 | grep -e "+strings.Join(blobs, " -e ")).err()
	})
}
