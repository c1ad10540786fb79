package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/failure"
)

func newServiceCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "service NAME...",
		Short:             "Print the URLs at which Services answer from this machine",
		Example:           "  curl \"$(localkube service web --url)\"\n  localkube service list",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	namespace := cmd.Flags().StringP("namespace", "n", "default", "the Services' namespace")
	onlyURLs := cmd.Flags().Bool("url", false, "print only the URLs, one a line")
	https := cmd.Flags().Bool("https", false, "write the URLs with https")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		c, err := a.cluster(a.asideReporter())
		if err != nil {
			return err
		}
		services, err := reachableServices(cmd.Context(), c, *namespace, names)
		if err != nil {
			return err
		}
		if !*onlyURLs {
			return a.printServices(services, *https)
		}
		for _, service := range services {
			fmt.Fprintln(a.stdout, strings.Join(serviceURLs(service, *https), "\n"))
		}
		return nil
	}
	cmd.AddCommand(newServiceListCommand(a))
	return cmd
}

func newServiceListCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "list",
		Short:             "List Services with their URLs",
		Example:           "  localkube service list -n kube-system",
		Args:              noArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	namespace := cmd.Flags().StringP("namespace", "n", "", "list only this namespace")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := a.cluster(a.asideReporter())
		if err != nil {
			return err
		}
		services, err := c.Services(cmd.Context(), *namespace)
		if err != nil {
			return err
		}
		return a.printServices(services, false)
	}
	return cmd
}

// reachableServices gives a Service that was made a moment ago the time to get its address.
func reachableServices(ctx context.Context, c *cluster.Cluster, namespace string, names []string) ([]cluster.Service, error) {
	patience := time.After(2 * time.Second)
	for {
		all, err := c.Services(ctx, namespace)
		if err != nil {
			return nil, err
		}
		named, err := pickServices(all, namespace, names)
		if !failure.Is(err, failure.ServiceUnreachable) {
			return named, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-patience:
			return nil, err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func pickServices(all []cluster.Service, namespace string, names []string) ([]cluster.Service, error) {
	var named []cluster.Service
	for _, name := range names {
		i := slices.IndexFunc(all, func(service cluster.Service) bool { return service.Name == name })
		if i < 0 {
			return nil, failure.ServiceNotFound.Errorf("namespace %q has no Service %q", namespace, name).
				WithAdvice("`localkube service list` shows those of every namespace.")
		}
		if len(all[i].Addresses) == 0 {
			return nil, failure.ServiceUnreachable.Errorf("the %s Service %q has no TCP address that works from this machine", all[i].Type, name).
				WithAdvice("Give it type LoadBalancer, and keep the loadbalancer add-on enabled. Or use `localkube kubectl -- port-forward`.")
		}
		named = append(named, all[i])
	}
	return named, nil
}

func serviceURLs(service cluster.Service, https bool) []string {
	scheme := "http://"
	if https {
		scheme = "https://"
	}
	var urls []string
	for _, address := range service.Addresses {
		urls = append(urls, scheme+address.String())
	}
	return urls
}

func (a *app) printServices(services []cluster.Service, https bool) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NAMESPACE\tNAME\tTYPE\tURL")
	for _, service := range services {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", service.Namespace, service.Name, service.Type, strings.Join(serviceURLs(service, https), " "))
	}
	return table.Flush()
}
