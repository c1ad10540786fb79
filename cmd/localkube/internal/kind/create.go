package kind

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/cmd/localkube/internal/cli"
	"github.com/localkube/localkube/cmd/localkube/internal/kindconfig"
	"github.com/localkube/localkube/cmd/localkube/internal/kindstart"
	"github.com/localkube/localkube/cmd/localkube/internal/settings"
	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/kubeconfig"
	"github.com/localkube/localkube/pkg/profile"
)

const providerVariable = "KIND_EXPERIMENTAL_PROVIDER"

func (k *layer) createCluster() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Create a cluster, and wait until it works",
		Long: `Create a cluster, and wait until it works. The LOCALKUBE_* variables and the values
of "localkube config set" give what kind has no word for, such as add-ons.`,
		Example: "  localkube kind create cluster --name=dev --config=kind.yaml",
		Args:    cli.NoArgs,
	}
	name, kubeconfigPath := k.addNameFlag(cmd), addKubeconfigFlag(cmd)
	configPath := cmd.Flags().String("config", "", "kind's config `file`, or - for standard input")
	image := cmd.Flags().String("image", "", "the node image, instead of the file's")
	retain := cmd.Flags().Bool("retain", false, "keep a cluster that fails to start")
	wait := cmd.Flags().Duration("wait", 0, "allow this long, if it is more than the usual deadline")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := k.readConfig(*configPath, *image)
		if err != nil {
			return err
		}
		n, err := k.open(name(config.Name), *kubeconfigPath)
		if err != nil {
			return err
		}
		options, err := k.startOptions(n.name, config, *wait)
		if err != nil {
			return err
		}
		options.DeleteOnFailure, options.MustBeNew = !*retain, true
		return k.create(cmd.Context(), n, config, options)
	}
	return cmd
}

func (k *layer) readConfig(path, image string) (config kindconfig.Config, err error) {
	if path == "" {
		err = config.UseImage(image)
		return config, err
	}
	root, err := settings.ReadDocument(k.App, path)
	if err != nil {
		return config, err
	}
	return kindconfig.Read(root, image)
}

// startOptions lays the file over the environment, and kind's names over both.
func (k *layer) startOptions(name string, config kindconfig.Config, wait time.Duration) (cluster.StartOptions, error) {
	options, err := settings.WithoutFlags(k.App)
	if err != nil {
		return options, err
	}
	s := options.Settings.Over(kindconfig.Defaults(config.Settings.Over(options.Settings).Over(options.Defaults))).Over(options.Defaults)
	if config.Settings.BaseImage != nil {
		s.KubernetesVersion = nil
	}
	s = config.Settings.Over(s)
	// Scripts copy the kubeconfig into containers, and expect kubectl to use the new context.
	s.KindName, s.Nodes, s.EmbedCerts, s.KeepContext = &name, nil, new(true), new(false)
	network := k.Getenv("KIND_EXPERIMENTAL_DOCKER_NETWORK")
	switch provider := k.Getenv(providerVariable); provider {
	case "":
	case "podman":
		s.Driver, network = &provider, k.Getenv("KIND_EXPERIMENTAL_PODMAN_NETWORK")
	case "docker":
		s.Driver = &provider
	default:
		return options, failure.DriverUnsupported.Errorf("%s is %.40q, and localkube runs nodes on docker or podman", providerVariable, provider).
			WithAdvice("Unset it. Where neither is installed, Linux needs no engine at all.")
	}
	s.SharedNetwork, s.Subnet = new(cmp.Or(network, cli.KindName)), nil
	options.Settings, options.Defaults, options.Timeout = s, profile.Settings{}, max(options.Timeout, wait)
	options.CompanionCommand, err = k.CompanionCommand(profilePrefix + name)
	return options, err
}

func (k *layer) create(ctx context.Context, n named, config kindconfig.Config, options cluster.StartOptions) error {
	if _, err := k.saved(ctx, n); err != nil {
		return err
	}
	err := kindstart.Run(ctx, config, n.Cluster, options)
	if errors.Is(err, kubeconfig.ErrForeign) {
		return failure.From(err).WithAdvice("Choose another --name. If that cluster is gone, remove its entries with "+
			"`kubectl config delete-context %s; kubectl config delete-cluster %[1]s; kubectl config delete-user %[1]s`.", n.Name())
	}
	return err
}
