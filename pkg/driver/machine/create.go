package machine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	rpcdriver "github.com/docker/machine/libmachine/drivers/rpc"
	"github.com/docker/machine/libmachine/mcnflag"
	"k8s.io/klog/v2"

	"github.com/localkube/localkube/pkg/failure"
)

// saveEvery bounds what is lost of a plugin's state, such as the ID of a new machine, if it or localkube is killed.
const saveEvery = 250 * time.Millisecond

func (h *host) checkOptions() error {
	if h.saved == nil || !h.saved.Created {
		_, err := h.configure(h.earlierOptions())
		return err
	}
	if len(h.Profile.Host.MachineOptions) == 0 {
		return nil
	}
	flags, given, err := h.givenOptions()
	if err != nil {
		return err
	}
	changed, err := flags.changed(h.saved.Options, given)
	if err != nil || len(changed) == 0 {
		return err
	}
	return failure.GuestSettingFixed.Errorf("--machine-opt: machine %s was made with another %s", h.machineName(), strings.Join(changed, ", ")).
		WithAdvice("Leave that out, or run `localkube delete -p %s` first. To renew a credential, change it under Driver in %s.", h.Profile.Name, h.recordPath())
}

func (h *host) earlierOptions() options {
	if h.saved == nil {
		return nil
	}
	return h.saved.Options
}

func (h *host) givenOptions() (flagSet, options, error) {
	all, err := get[[]mcnflag.Flag](h, rpcdriver.GetCreateFlagsMethod)
	if err != nil {
		return flagSet{}, nil, err
	}
	flags := flagSet{plugin: h.plugin, flags: all}
	given, err := flags.given(h.Profile.Host.MachineOptions)
	return flags, given, err
}

// configure hands the plugin its options: the given ones, else its variables, else those of an earlier try.
func (h *host) configure(earlier options) (options, error) {
	flags, given, err := h.givenOptions()
	if err != nil {
		return nil, err
	}
	chosen := options{}
	for _, source := range []options{earlier, flags.inEnvironment(h.Getenv), given} {
		maps.Copy(chosen, source)
	}
	h.running.conceal(chosen)
	typed, err := flags.typed(chosen)
	if err != nil {
		return nil, err
	}
	err = h.SetConfigFromFlags(typed)
	if said := refusal(""); errors.As(err, &said) {
		return nil, failure.Usage.Errorf("the plugin %s refuses its options: %w", h.program(), said).
			WithAdvice("Pass what it calls --%s-KEY as --machine-opt KEY=VALUE.", h.plugin)
	}
	return chosen, err
}

// Create begins again after a try that was cut short: no plugin can resume one, and no cluster is there yet.
func (h *host) Create() error {
	earlier := h.earlierOptions()
	if h.saved != nil {
		if h.saved.Created {
			return failure.Internal.Errorf("machine %s exists", h.machineName())
		}
		h.Progress.Info("Removing what an earlier start made of machine %s", h.machineName())
		if err := h.Remove(); err != nil {
			known := failure.From(err)
			return known.WithAdvice("%s", strings.TrimSpace(known.Advice+" "+h.howToForget()))
		}
	}
	chosen, err := h.configure(earlier)
	if err != nil {
		return err
	}
	// Plugins expect the folder in which they keep the machine's key.
	if err := os.MkdirAll(h.blank().ResolveStorePath(""), 0o700); err != nil {
		return failure.HostHome.Wrap(err)
	}
	if err := h.do(rpcdriver.PreCreateCheckMethod); err != nil {
		return err
	}
	h.saved = &record{FormatVersion: formatVersion, Options: chosen}
	if err := h.save(); err != nil {
		h.saved = nil
		return err
	}
	if err := h.createAndSave(); err != nil {
		// Not as advice, which Ctrl-C does not show.
		h.Progress.Warn("Machine %s may exist, and cost money. `localkube delete -p %s` removes it; another start removes it and makes it anew.",
			h.machineName(), h.Profile.Name)
		return err
	}
	return nil
}

func (h *host) createAndSave() error {
	done := make(chan error, 1)
	go func() { done <- h.do(rpcdriver.CreateMethod) }()
	ticker := time.NewTicker(saveEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if err := h.save(); err != nil {
				klog.V(1).Infof("while the machine is made: %v", err)
			}
		case err := <-done:
			if err = cmp.Or(err, h.save()); err != nil {
				return err
			}
			h.saved.Created = true
			return h.store(*h.saved)
		}
	}
}

// save stores the plugin's state if it has changed, even once the context has ended.
func (h *host) save() error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(h.ctx))
	defer cancel()
	defer context.AfterFunc(h.ctx, func() { time.AfterFunc(partingLimit, cancel) })()
	raw, err := ask[[]byte](ctx, h.running, rpcdriver.GetConfigRawMethod)
	if err != nil || bytes.Equal(raw, h.saved.Driver) {
		return err
	}
	next := *h.saved
	next.Driver = raw
	if err := h.store(next); err != nil {
		return err
	}
	*h.saved = next
	return nil
}

func (h *host) Remove() error {
	if h.saved != nil {
		if err := h.do(rpcdriver.RemoveMethod); err != nil {
			return fmt.Errorf("machine %s was not removed: %w", h.machineName(), err)
		}
		if !h.saved.Created {
			h.Progress.Warn("The plugin had not finished making machine %s, so it may not have known all there was to remove. Look for that name at the provider.", h.machineName())
		}
	}
	h.release()
	h.saved = nil
	return failure.HostHome.Wrap(os.RemoveAll(h.Dir))
}
