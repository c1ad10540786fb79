//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/localkube/localkube/bench/report"
)

// rig is what all turns share: a Docker daemon, the node image, the meters and the results.
type rig struct {
	options
	work     string
	shell    shell
	progress *log.Logger
	tools    []tool
	meter    meter
	results  report.Results

	hostSettings hostSettings
	// warm holds the tools that have made a cluster since localkube's cache was last pruned.
	warm     map[string]bool
	cleanUps []func()
}

// newRig returns a rig to close even with an error.
func newRig(ctx context.Context, o options) (*rig, error) {
	r := &rig{options: o, warm: map[string]bool{}, hostSettings: readHostSettings("/proc/sys")}
	if _, err := os.Stat("/run/sealed"); err != nil {
		return r, errors.New("the benchmark starts a Docker daemon, so it runs only under out/seal; use `make bench`")
	}
	if err := r.makeFolders(); err != nil {
		return r, err
	}
	r.progress.Print("Starting Docker and loading the node image")
	stopResolver, err := startResolver(ctx, "127.0.0.1:53")
	if err != nil {
		return r, err
	}
	r.cleanUps = append(r.cleanUps, stopResolver)
	if err := r.startDockerd(ctx); err != nil {
		return r, err
	}
	if err := r.prepareTools(ctx); err != nil {
		return r, err
	}
	if r.meter, err = newMeter(r.localkube); err != nil {
		return r, err
	}
	return r, r.describeSetting(ctx)
}

func (r *rig) close() {
	for _, cleanUp := range slices.Backward(r.cleanUps) {
		cleanUp()
	}
}

func (r *rig) makeFolders() (err error) {
	// hack/sealed.sh removes TMPDIR, once the seal has ended all that uses it.
	if r.work, err = os.MkdirTemp("", "bench-"); err != nil {
		return err
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	logFile, err := os.OpenFile(filepath.Join(r.out, "commands.log"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	r.cleanUps = append(r.cleanUps, func() { logFile.Close() })
	r.progress = log.New(io.MultiWriter(os.Stderr, logFile), "", log.Ltime)
	r.shell = shell{log: logFile, within: r.within, env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + r.work, "TMPDIR=" + r.work, "DOCKER_HOST=" + dockerHost,
		"LOCALKUBE_HOME=" + r.stateFolder(), "LOCALKUBE_NATIVE_ROOT=" + r.nativeRoot(),
	}}
	// A copy shares no memory with a localkube that runs elsewhere, and no rebuild changes it.
	program, err := os.ReadFile(r.localkube)
	if err != nil {
		return err
	}
	r.localkube = filepath.Join(r.work, "localkube")
	return os.WriteFile(r.localkube, program, 0o755)
}

func (r *rig) stateFolder() string { return filepath.Join(r.work, ".localkube") }

func (r *rig) nativeRoot() string { return filepath.Join(r.work, "native") }

// builtImage matches only an image from `node-image build`. Its entrypoint keeps kubelet from
// the host's kernel settings, which kind does not, and it holds the probe's image.
var builtImage = regexp.MustCompile(`Loaded image: (localkube/node:(v[0-9.]+)\S*)`)

// prepareTools gives each tool the node image in the place where it would keep it.
func (r *rig) prepareTools(ctx context.Context) error {
	archive := filepath.Join(r.work, "node.tar")
	defer os.Remove(archive)
	if _, err := r.shell.with("LOCALKUBE_HOME="+r.imageHome).run(ctx, r.localkube, "node-image", "export", archive, r.kubernetesVersion); err != nil {
		return err
	}
	imported := make(chan error, 1)
	go func() {
		_, err := r.shell.output(ctx, r.localkube, "node-image", "import", archive)
		imported <- err
	}()
	loaded, err := r.shell.output(ctx, "docker", "load", "--input", archive)
	if err = errors.Join(err, <-imported); err != nil {
		return err
	}
	match := builtImage.FindStringSubmatch(loaded)
	if match == nil {
		return fmt.Errorf("the node image must come from `localkube node-image build`, and Docker says: %s", loaded)
	}
	image := match[1]
	r.kubernetesVersion = match[2]

	for _, name := range r.options.tools {
		var t tool
		if name == kindName {
			t, err = newKind(r.shell, r.kind, image, r.work)
		} else {
			t, err = newLocalkube(ctx, r.shell, r.localkube, name, r.kubernetesVersion)
		}
		if err != nil {
			return err
		}
		r.tools = append(r.tools, t)
	}
	return nil
}

func (r *rig) describeSetting(ctx context.Context) error {
	var failures []error
	ask := func(args ...string) string {
		answer, err := r.shell.output(ctx, args...)
		failures = append(failures, err)
		return strings.TrimSpace(answer)
	}
	processor := runtime.GOARCH
	if info, err := os.ReadFile("/proc/cpuinfo"); err == nil {
		if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); match != nil {
			processor = string(match[1])
		}
	}
	r.results.Setting = report.Setting{
		Processor: processor, Cores: runtime.NumCPU(), Kernel: ask("uname", "-r"), CgroupVersion: r.meter.cgroupVersion,
		Docker:     ask("docker", "version", "--format", "{{.Server.Version}}"),
		Kubernetes: r.kubernetesVersion,
		Localkube:  ask(r.localkube, "version", "--short"),
		Kind:       ask(r.kind, "version", "--quiet"),
		ImageMB:    r.imageMB, HugeImageMB: r.hugeImageMB,
		SettleSeconds: r.settle.Seconds(), WindowSeconds: r.window.Seconds(), PausedSeconds: r.paused.Seconds(),
	}
	return errors.Join(failures...)
}
