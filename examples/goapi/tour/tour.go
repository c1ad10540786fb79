// Package tour does with a cluster what a test suite would. The integration tests run it.
package tour

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedapps "k8s.io/client-go/kubernetes/typed/apps/v1"

	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/profile"
)

const manifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: web, image: %q, imagePullPolicy: Never, command: [httpd, -f]}]
`

// Options says what the tour runs, and on what kind of cluster.
type Options struct {
	// Image holds busybox. It is loaded from Archive, if that is set.
	Image, Archive string
	Settings       profile.Settings
}

// Run deploys an app on a new cluster, deletes the app, and gets it back from a snapshot.
func Run(ctx context.Context, options Options, out io.Writer) (err error) {
	c, err := cluster.New(cluster.Options{})
	if err != nil {
		return err
	}
	// Before Start, which keeps a cluster that fails so that it can be inspected.
	defer func() { err = errors.Join(err, c.Delete(context.WithoutCancel(ctx))) }()
	if err := c.Start(ctx, cluster.StartOptions{Settings: options.Settings}); err != nil {
		return err
	}

	if err := c.LoadImage(ctx, cmp.Or(options.Archive, options.Image)); err != nil {
		return err
	}
	app := cluster.Manifests{Paths: []string{"-"}, Stdin: strings.NewReader(fmt.Sprintf(manifest, options.Image))}
	if err := c.Apply(ctx, cluster.ApplyOptions{Manifests: app}); err != nil {
		return err
	}

	// Snapshots outlive their cluster, and all clusters share their names.
	snapshot := c.Name()
	if err := c.SaveSnapshot(ctx, snapshot, cluster.SaveOptions{}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Snapshots().Delete(snapshot)) }()

	config, err := c.RESTConfig()
	if err != nil {
		return err
	}
	client, err := typedapps.NewForConfig(config)
	if err != nil {
		return err
	}
	deployments := client.Deployments(metav1.NamespaceDefault)
	if err := deployments.Delete(ctx, "web", metav1.DeleteOptions{}); err != nil {
		return err
	}
	fmt.Fprintln(out, "deleted web")

	if err := c.RestoreSnapshot(ctx, snapshot, cluster.RestoreOptions{Checks: []string{"manifests"}}); err != nil {
		return err
	}
	web, err := deployments.Get(ctx, "web", metav1.GetOptions{})
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "restored web, with %d pod ready\n", web.Status.ReadyReplicas)
	return nil
}
