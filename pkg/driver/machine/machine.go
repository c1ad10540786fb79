// Package machine gets a Linux host from a docker-machine driver plugin. It speaks the plugin
// protocol itself, because libmachine's client would go on to install Docker there.
package machine

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"

	"github.com/docker/machine/libmachine/drivers"

	"github.com/localkube/localkube/pkg/driver/remote"
	"github.com/localkube/localkube/pkg/failure"
)

// Prefix begins the name of each driver of this package. The plugin's name follows it.
const Prefix = "machine:"

const programPrefix = "docker-machine-driver-"

var pluginName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

type provider struct {
	remote.Config
	plugin string
}

// New returns the provider that runs docker-machine-driver-PLUGIN from the PATH.
func New(plugin string, config remote.Config) remote.Provider {
	return &provider{Config: config, plugin: plugin}
}

// Adopts implements remote.Adopter. The protocol has no way to ask.
func (p *provider) Adopts() bool { return p.plugin == "generic" }

func (p *provider) program() string { return programPrefix + p.plugin }

func (p *provider) locate() (string, error) {
	if !pluginName.MatchString(p.plugin) {
		return "", failure.Usage.Errorf("%q is not the name of a docker-machine plugin", p.plugin).
			WithAdvice("For the program %sNAME on the PATH, pass --driver=%sNAME.", programPrefix, Prefix)
	}
	path, err := exec.LookPath(p.program())
	if errors.Is(err, exec.ErrNotFound) {
		err = errors.New("it is not on the PATH, or not executable")
	}
	if err != nil {
		return "", failure.PluginNotFound.Errorf("cannot run the plugin %s: %w", p.program(), err).
			WithAdvice("Install %s in a folder on the PATH, and run the command again.", p.program())
	}
	return path, nil
}

func (p *provider) Check(ctx context.Context) (string, error) {
	if _, err := p.locate(); err != nil {
		return "", err
	}
	err := p.use(ctx, (*host).checkOptions)
	return fmt.Sprintf("a machine of %s", p.program()), err
}

func (p *provider) Use(ctx context.Context, do func(drivers.Driver) error) error {
	return p.use(ctx, func(h *host) error { return do(h) })
}

func (p *provider) use(ctx context.Context, do func(*host) error) error {
	saved, err := p.load()
	if err != nil {
		return err
	}
	h := &host{provider: p, ctx: ctx, saved: saved}
	defer h.release()
	err = do(h)
	if h.unreported != nil {
		return h.unreported // it came first, and do went on with an empty answer
	}
	return err
}

// machineName is unique in an account that several people share, and fits every provider's rules
// for a name: a letter first, no dot, and room for the suffixes of disks and networks.
func (p *provider) machineName() string {
	const longest = 24
	name := strings.ReplaceAll(p.Profile.Name, ".", "-")
	if !strings.HasPrefix(name, "localkube") {
		name = "localkube-" + name
	}
	return strings.TrimRight(name[:min(len(name), longest)], "-") + "-" + p.Profile.ID
}
