package cluster_test

import (
	"context"
	"log"

	"k8s.io/client-go/discovery"

	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/profile"
)

// The module's examples/goapi is a whole program, which also loads an image and restores a snapshot.
func Example() {
	ctx := context.Background()
	c, err := cluster.New(cluster.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer func() {
		if err := c.Delete(ctx); err != nil {
			log.Print(err)
		}
	}()
	if err := c.Start(ctx, cluster.StartOptions{
		Settings:  profile.Settings{KubernetesVersion: new("1.34"), Nodes: new(2)},
		Images:    []string{"app:dev"},
		Manifests: cluster.Manifests{Paths: []string{"deploy/"}},
	}); err != nil {
		log.Panic(err)
	}

	config, err := c.RESTConfig()
	if err != nil {
		log.Panic(err)
	}
	log.Print(discovery.NewDiscoveryClientForConfigOrDie(config).ServerVersion())
}
