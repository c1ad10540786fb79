package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/nodeimage"
	"github.com/localkube/localkube/pkg/nodeimage/build"
	"github.com/localkube/localkube/pkg/profile"
	"github.com/localkube/localkube/pkg/progress"
	"github.com/localkube/localkube/pkg/runner"
)

func newNodeImageCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "node-image",
		Short:   "Build, list and carry the images that nodes boot from",
		Example: "  localkube node-image build\n  localkube node-image export node.tar.gz",
	}
	cmd.AddCommand(newNodeImageBuildCommand(a), newNodeImageListCommand(a), newNodeImageExportCommand(a),
		newNodeImageImportCommand(a), newNodeImageRemoveCommand(a))
	return cmd
}

func newNodeImageBuildCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build",
		Short: "Build a node image from packages, with no image registry (Linux)",
		Example: `  localkube node-image build
  localkube node-image build --kubernetes-version=1.34
  localkube node-image build --from=_output/bin`,
		Args: cobra.NoArgs,
	}
	asked := cmd.Flags().String("kubernetes-version", "", "version to build, as X.Y or X.Y.Z (default: the quickest to get)")
	from := cmd.Flags().String("from", "", "folder of Kubernetes programs to use instead of fetching them")
	_ = cmd.MarkFlagDirname("from")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		version, err := nodeimage.NormalizeVersion(*asked)
		if err != nil {
			return err
		}
		home, err := a.home()
		if err != nil {
			return err
		}
		report := a.reporter()
		img, version, err := build.Build(cmd.Context(), build.Options{
			KubernetesVersion: version, From: a.expandTilde(*from), CacheDir: filepath.Join(home.CacheDir(), "build"), Progress: report,
		})
		if err != nil {
			return err
		}
		report.Step(progress.Artifacts, "Adding the image to the cache")
		image, err := nodeimage.NewStore(home.CacheDir()).Add(cmd.Context(), img, nodeimage.BuiltName(version))
		if err != nil {
			return err
		}
		report.Step(progress.Done, "Built %s (%s)", image.Name, nodeimage.ShortID(image.ID))
		return nil
	}
	return cmd
}

// listedNodeImage is an entry of `node-image list -o json`.
type listedNodeImage struct {
	Name, Reference, ID, KubernetesVersion string
	Size                                   int64
	Location                               nodeimage.Location
	Custom                                 bool
	Profiles                               []string
}

func newNodeImageListCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the cached node images, in the order that start prefers them",
		Example: "  localkube node-image list\n  localkube node-image list -o json",
		Args:    cobra.NoArgs,
	}
	output := addChoiceFlag(cmd, "output", "o", "form of the list", "table", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report := a.asideReporter()
		cache, err := a.nodeImageCache(cmd.Context())
		if err != nil {
			return err
		}
		listed := []listedNodeImage{}
		for _, image := range cache.images {
			listed = append(listed, listedNodeImage{
				image.Name, image.Reference, image.ID, image.KubernetesVersion, image.Size, image.Location, image.Custom, cache.profilesOn(image),
			})
		}
		if output.chosen == "json" {
			return json.NewEncoder(a.stdout).Encode(listed)
		}
		if len(listed) == 0 {
			report.Info("No node image is cached; start pulls one, and `localkube node-image build` makes one")
			return nil
		}
		table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAME\tVERSION\tID\tSIZE\tLOCATION\tPROFILES")
		for _, image := range listed {
			location := string(image.Location)
			if image.Custom {
				location += " (custom)"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%.1f MB\t%s\t%s\n", printable(image.Name), image.KubernetesVersion,
				nodeimage.ShortID(image.ID), float64(image.Size)/1e6, location, strings.Join(image.Profiles, ","))
		}
		return table.Flush()
	}
	return cmd
}

func newNodeImageExportCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "export FILE [IMAGE]",
		Short: "Write a node image to an archive that `import` and `docker load` read",
		Long: `Write a node image to an archive that ` + "`node-image import` and `docker load`" + ` read.

IMAGE is a name, an ID or a Kubernetes version; without it, the newest image is written.
A FILE that ends in .gz or .tgz is compressed, and - is standard output.`,
		Example: "  localkube node-image export node.tar.gz\n  localkube node-image export - 1.34 | ssh lab localkube node-image import -",
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, file := cmd.Context(), a.expandTilde(args[0])
			if file == "-" && isTerminal(a.stdout) {
				return failure.Usage.Errorf("standard output is a terminal").WithAdvice("Name a file, or pipe the archive to another command.")
			}
			cache, err := a.nodeImageCache(ctx)
			if err != nil {
				return err
			}
			image, err := cache.preferred(args[1:])
			if err != nil {
				return err
			}
			if file == "-" {
				return failure.HostNodeImage.Wrap(cache.store.ExportStream(ctx, image, cache.daemon, a.stdout))
			}
			a.reporter().Step(progress.Artifacts, "Exporting %s", image.Name)
			if err := cache.store.Export(ctx, image, cache.daemon, file); err != nil {
				return err
			}
			a.reporter().Step(progress.Done, "Wrote %s (Kubernetes %s)", file, image.KubernetesVersion)
			return nil
		},
	}
}

func newNodeImageImportCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "import FILE",
		Short:   "Add the node images of an archive to the cache; - is standard input",
		Example: "  localkube node-image import node.tar.gz\n  docker save kindest/node:v1.36.1 | localkube node-image import -",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "-" && isTerminal(a.stdin) {
				return failure.Usage.Errorf("standard input is a terminal, not an archive").WithAdvice("Name a file, or pipe an archive in.")
			}
			home, err := a.home()
			if err != nil {
				return err
			}
			store := nodeimage.NewStore(home.CacheDir())
			a.reporter().Step(progress.Artifacts, "Reading the archive")
			var images []nodeimage.Image
			if args[0] == "-" {
				images, err = store.ImportStream(cmd.Context(), a.stdin)
			} else {
				images, err = store.Import(cmd.Context(), a.expandTilde(args[0]))
			}
			if err != nil {
				return err
			}
			names := make([]string, len(images))
			for i, image := range images {
				names[i] = fmt.Sprintf("%s (Kubernetes %s)", image.Name, image.KubernetesVersion)
			}
			a.reporter().Step(progress.Done, "Imported %s", strings.Join(names, ", "))
			return nil
		},
	}
}

func newNodeImageRemoveCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rm IMAGE...",
		Aliases: []string{"remove"},
		Short:   "Remove every node image with that name, ID or Kubernetes version",
		Example: "  localkube node-image rm v1.33.4\n  localkube node-image rm 3f2a9c41d07b",
		Args:    cobra.MinimumNArgs(1),
	}
	force := cmd.Flags().Bool("force", false, "remove an image even if a profile boots from it")
	cmd.RunE = func(cmd *cobra.Command, selectors []string) error {
		cache, err := a.nodeImageCache(cmd.Context())
		if err != nil {
			return err
		}
		images, err := nodeimage.Select(cache.images, selectors...)
		if err != nil {
			return err
		}
		if err := cache.checkUnused(images); err != nil && !*force {
			return err
		} else if err != nil {
			a.reporter().Warn("%v", err)
		}
		for _, image := range images {
			if err := cache.store.Remove(cmd.Context(), image, cache.daemon); err != nil {
				return err
			}
			a.reporter().Info("Removed %s (%s)", image.Name, nodeimage.ShortID(image.ID))
		}
		return nil
	}
	return cmd
}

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
