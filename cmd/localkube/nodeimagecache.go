package main

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/nodeimage"
	"github.com/localkube/localkube/pkg/profile"
	"github.com/localkube/localkube/pkg/runner"
)

// nodeImageCache is the images at hand, and the profiles that boot from them.
type nodeImageCache struct {
	store      *nodeimage.Store
	daemon     *nodeimage.Daemon // nil when no Docker answers
	images     []nodeimage.Cached
	profiles   []*profile.Profile
	unreadable []string // names of profiles
}

func (a *app) nodeImageCache(ctx context.Context) (*nodeImageCache, error) {
	home, err := a.home()
	if err != nil {
		return nil, err
	}
	cache := &nodeImageCache{store: nodeimage.NewStore(home.CacheDir()), daemon: answeringDocker(ctx)}
	if cache.images, err = cache.store.List(ctx, cache.daemon); err != nil {
		return nil, err
	}
	names, err := home.Names()
	for _, name := range names {
		if saved, err := home.Load(name); err == nil {
			cache.profiles = append(cache.profiles, saved)
		} else if !failure.Is(err, failure.GuestNotFound) {
			cache.unreadable = append(cache.unreadable, name)
		}
	}
	return cache, err
}

// answeringDocker returns nil without a word, because a machine needs no Docker to have node images.
func answeringDocker(ctx context.Context) *nodeimage.Daemon {
	const program = "docker"
	if _, err := exec.LookPath(program); err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if _, err := runner.Output(ctx, runner.Local{}, program, "version", "--format", "{{.Server.Version}}"); err != nil {
		klog.V(1).Infof("leaving out Docker's images: %v", err)
		return nil
	}
	return &nodeimage.Daemon{Runner: runner.Local{}, Program: program}
}

// preferred returns the image that start would take among those selected, or among all.
func (c *nodeImageCache) preferred(selectors []string) (image nodeimage.Cached, err error) {
	images := c.images
	if len(selectors) > 0 {
		if images, err = nodeimage.Select(images, selectors...); err != nil {
			return nodeimage.Cached{}, err
		}
	}
	if len(images) == 0 {
		return nodeimage.Cached{}, failure.NodeImageMissing.Errorf("no node image is cached").
			WithAdvice("Pull one with `localkube start --download-only`, or make one with `localkube node-image build`.")
	}
	return images[max(0, slices.IndexFunc(images, func(image nodeimage.Cached) bool { return !image.Custom }))], nil
}

func (c *nodeImageCache) profilesOn(image nodeimage.Cached) []string {
	names := []string{}
	for _, saved := range c.profiles {
		if image.Is(nodeimage.Image{Reference: saved.NodeImage.Reference, ID: saved.NodeImage.ID}) {
			names = append(names, saved.Name)
		}
	}
	return names
}

func (c *nodeImageCache) checkUnused(images []nodeimage.Cached) error {
	const advice = "Delete the cluster first with `localkube delete -p %s`, or pass --force."
	for _, image := range images {
		if names := c.profilesOn(image); len(names) > 0 {
			return failure.HostNodeImage.Errorf("%s (%s) is the node image of profile %s, which cannot make its node again without it",
				image.Name, nodeimage.ShortID(image.ID), strings.Join(names, " and of profile ")).WithAdvice(advice, names[0])
		}
	}
	if len(c.unreadable) > 0 {
		return failure.HostNodeImage.Errorf("profile %s cannot be read, and may boot from the image", c.unreadable[0]).WithAdvice(advice, c.unreadable[0])
	}
	return nil
}
