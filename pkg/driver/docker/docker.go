// Package docker runs nodes as containers through the docker program,
// so that contexts, Docker Desktop and remote daemons work as the user set them up.
package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/localkube/localkube/pkg/driver"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/nodeimage"
	"github.com/localkube/localkube/pkg/profile"
	"github.com/localkube/localkube/pkg/runner"
)

// Name is the driver's name for --driver.
const Name = "docker"

// Driver implements driver.Driver.
type Driver struct {
	local runner.Runner
}

// New returns the driver, which runs the docker program through local.
func New(local runner.Runner) *Driver { return &Driver{local: local} }

// Daemon implements driver.Driver.
func (d *Driver) Daemon() *nodeimage.Daemon { return &nodeimage.Daemon{Runner: d.local, Program: Name} }

// Machine implements driver.Driver.
func (d *Driver) Machine(p *profile.Profile, index int) driver.Machine {
	return &machine{Driver: d, profile: p, node: p.Nodes[index]}
}

func (d *Driver) docker(ctx context.Context, args ...string) (string, error) {
	output, err := runner.Output(ctx, d.local, append([]string{Name}, args...)...)
	return output, explain(err)
}

// explain gives a reason to the failures that any docker command can meet.
func explain(err error) error {
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return failure.DockerNotFound.Errorf("the docker program is not on the PATH").
			WithAdvice("Install Docker, or on Linux use --driver=native, which needs no daemon.")
	case said(err, "permission denied while trying to connect"):
		return failure.DockerUnhealthy.Errorf("this user may not use Docker: %w", err).
			WithAdvice("Run `sudo usermod -aG docker $USER`, then log in again.")
	case said(err, "cannot connect to the docker daemon", "error during connect", "failed to connect to the docker api"):
		return failure.DockerNotRunning.Errorf("Docker does not answer: %w", err).
			WithAdvice("Start Docker, or check DOCKER_HOST and `docker context ls`.")
	}
	return err
}

// said reports whether a failed command printed one of the lower-case phrases.
func said(err error, phrases ...string) bool {
	var exit *runner.ExitError
	return errors.As(err, &exit) && slices.ContainsFunc(phrases, func(phrase string) bool {
		return strings.Contains(strings.ToLower(exit.Stderr), phrase)
	})
}

type daemonInfo struct {
	ID              string
	ServerVersion   string
	OSType          string
	OperatingSystem string
	NCPU            int
	MemTotal        int64
	CgroupVersion   string
	DockerRootDir   string
	SecurityOptions []string
	ServerErrors    []string
}

// Inspect implements driver.Driver.
func (d *Driver) Inspect(ctx context.Context) (driver.Host, error) {
	info, err := d.info(ctx)
	if err != nil {
		return driver.Host{}, failure.DockerUnhealthy.Wrap(err)
	}
	if info.OSType != "linux" {
		return driver.Host{}, failure.DockerUnhealthy.Errorf("Docker runs %s containers, and nodes are Linux containers", info.OSType).
			WithAdvice("Switch Docker Desktop to Linux containers.")
	}
	if slices.Contains(info.SecurityOptions, "name=rootless") {
		return driver.Host{}, failure.DockerUnhealthy.Errorf("rootless Docker is not supported").
			WithAdvice("Use a rootful daemon (`docker context use default`), or --driver=native.")
	}
	endpoint, err := d.docker(ctx, "context", "inspect", "--format", "{{.Endpoints.docker.Host}}")
	if err != nil {
		return driver.Host{}, failure.DockerUnhealthy.Wrap(err)
	}
	where := d.locate(ctx, endpoint, info.OperatingSystem == "Docker Desktop")
	host := driver.Host{
		Description:   "Docker " + info.ServerVersion,
		CPUs:          info.NCPU,
		MemoryMiB:     int(info.MemTotal >> 20),
		CgroupV2:      info.CgroupVersion == "2",
		ListenAddress: where.listen,
		APIHost:       where.apiHost,
		Daemon:        profile.Daemon{ID: info.ID, Endpoint: endpoint},
	}
	if where.onThisMachine {
		host.DataDir = info.DockerRootDir
	}
	return host, nil
}

func (d *Driver) info(ctx context.Context) (daemonInfo, error) {
	var info daemonInfo
	output, err := d.docker(ctx, "info", "--format", "{{json .}}")
	if err != nil {
		return info, err
	}
	if err := json.Unmarshal([]byte(output), &info); err != nil {
		return info, fmt.Errorf("reading `docker info`: %w", err)
	}
	// With --format, some clients exit 0 although no daemon answered.
	if len(info.ServerErrors) > 0 {
		return info, explain(&runner.ExitError{Args: []string{Name, "info"}, Code: 1, Stderr: strings.Join(info.ServerErrors, "; ")})
	}
	return info, nil
}
