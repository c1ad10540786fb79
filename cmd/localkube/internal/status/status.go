// Package status holds the commands that show the state of a cluster.
package status

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/template"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/cmd/localkube/internal/cli"
	"github.com/localkube/localkube/cmd/localkube/internal/minikubejson"
	"github.com/localkube/localkube/internal/sys/clock"
	"github.com/localkube/localkube/internal/sys/setting"
	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/failure"
)

// The bits of the exit code of status.
const (
	hostDown cli.ExitStatus = 1 << iota
	kubernetesDown
	kubeconfigWrong
)

// statusView is the form in which status prints.
type statusView struct {
	json, clusterLayout bool
	template            *template.Template
	node, version       string
}

// Commands returns the commands of this group.
func Commands(a *cli.App) []*cobra.Command {
	return cli.UnderRun.List(newStatusCommand(a), newOverviewCommand(a))
}

func newStatusCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the state of each node",
		Long: `Show the state of each node. The exit code adds up 1 for a host that is not
running, 2 for kubelet or the API server, and 4 for the kubeconfig.`,
		Example: "  localkube status\n  localkube status -o json --layout=cluster\n  localkube status --format='{{.APIServer}}' --watch=5s",
		Args:    cli.NoArgs,
	}
	output := cli.AddChoiceFlag(cmd, "output", "o", "form of the output", "text", "json")
	layout := cli.AddChoiceFlag(cmd, "layout", "l", "shape of the JSON", "nodes", "cluster")
	format := cmd.Flags().StringP("format", "f", "", "Go `template` over Name, Host, Kubelet, APIServer, Kubeconfig and Worker")
	node := a.AddNodeFlag(cmd, "n", "show only this node")
	watch := cmd.Flags().StringP("watch", "w", "", "print again at this `interval`, until interrupted")
	cmd.Flags().Lookup("watch").NoOptDefVal = "1s"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		view, err := newStatusView(output.Chosen, layout.Chosen, *format, *node)
		if err != nil {
			return err
		}
		a.JSON, view.version = view.json, a.Build().Version
		if *watch == "" {
			return showStatus(cmd.Context(), a, view)
		}
		interval, err := setting.ParsePositiveDuration(*watch)
		if err != nil {
			return fmt.Errorf("--watch: %w", err)
		}
		return watchStatus(cmd.Context(), a, view, interval)
	}
	return cmd
}

func newStatusView(output, layout, format, node string) (statusView, error) {
	view := statusView{json: output == "json", clusterLayout: layout == "cluster", node: node}
	switch {
	case view.clusterLayout && !view.json:
		return view, failure.Usage.Errorf("--layout=cluster is a shape of JSON").WithAdvice("Add -o json.")
	case format == "":
		return view, nil
	case view.json:
		return view, failure.Usage.Errorf("--format and -o json cannot be combined").WithAdvice("Leave one of them out.")
	}
	var err error
	if view.template, err = template.New("status").Parse(format); err != nil {
		return view, templateFailure(err)
	}
	return view, nil
}

func templateFailure(err error) error {
	return failure.Usage.Errorf("--format: %w", err).
		WithAdvice("Write a Go template such as '{{.Host}}'. The fields are Name, Host, Kubelet, APIServer, Kubeconfig and Worker.")
}

func watchStatus(ctx context.Context, a *cli.App, view statusView, interval time.Duration) error {
	for {
		var status cli.ExitStatus
		err := showStatus(ctx, a, view)
		if isState := errors.As(err, &status) && int(status) != failure.GuestNotFound.ExitCode; err != nil && !isState {
			return err
		}
		if view.json || view.template != nil {
			fmt.Fprintln(a.Stdout) // these forms end with no newline of their own
		}
		if clock.Sleep(ctx, interval) != nil {
			return ctx.Err()
		}
	}
}

func showStatus(ctx context.Context, a *cli.App, view statusView) error {
	c, err := a.Cluster(nil)
	if err != nil {
		return err
	}
	p, err := c.Profile()
	if failure.Is(err, failure.GuestNotFound) {
		// Editors take anything on standard error for a broken installation.
		missing := failure.From(err)
		a.Reporter().Info("%s", capitalize(missing.Error()))
		a.Reporter().Info("%s", missing.Advice)
		return cli.ExitStatus(missing.Reason.ExitCode)
	}
	if err != nil {
		return err
	}
	only := ""
	if view.node != "" || view.template != nil {
		node, err := c.Node(view.node)
		if err != nil {
			return err
		}
		only = node.Name
	}
	nodes, err := c.Status(ctx)
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err() // the probes were cut short, so their words mean nothing
	}
	nodes = slices.DeleteFunc(nodes, func(node cluster.NodeStatus) bool { return only != "" && node.Name != only })
	if err := view.print(a.Stdout, p.Name, nodes); err != nil {
		return err
	}
	warnOfFault(a, c, view, nodes)
	if code := statusExitCode(nodes); code != 0 {
		return code
	}
	return nil
}

// warnOfFault keeps out of standard error where editors watch that, and out of standard output where it is data.
func warnOfFault(a *cli.App, c *cluster.Cluster, view statusView, nodes []cluster.NodeStatus) {
	out := a.Stdout
	if view.json || view.template != nil {
		out = a.Stderr
	}
	for _, node := range nodes {
		if node.Fault != "" {
			fmt.Fprintf(out, "WARNING: %s.\n\n", node.Fault)
		} else if err := c.CompanionFault(); err != nil && node.APIServer == minikubejson.Running && node.Etcd == "" {
			fmt.Fprintf(out, "WARNING: %v.\n\n", err)
		}
	}
}

func statusExitCode(nodes []cluster.NodeStatus) cli.ExitStatus {
	if len(nodes) == 0 {
		return hostDown | kubernetesDown | kubeconfigWrong
	}
	var code cli.ExitStatus
	for _, node := range nodes {
		if node.Host != minikubejson.Running {
			code |= hostDown
		}
		if node.Kubelet != minikubejson.Running || node.APIServer != minikubejson.Running && node.APIServer != cluster.Irrelevant {
			code |= kubernetesDown
		}
		if node.Kubeconfig != cluster.Configured && node.Kubeconfig != cluster.Irrelevant {
			code |= kubeconfigWrong
		}
	}
	return code
}

func (v statusView) print(out io.Writer, profileName string, nodes []cluster.NodeStatus) error {
	var text bytes.Buffer
	var err error
	statuses := minikubejson.StatusesOf(nodes)
	switch {
	case v.clusterLayout:
		err = writeCompactJSON(&text, minikubejson.NewClusterState(profileName, v.version, nodes))
	case v.json && len(nodes) == 1:
		err = writeCompactJSON(&text, statuses[0])
	case v.json:
		err = writeCompactJSON(&text, statuses)
	case v.template != nil:
		for _, node := range statuses {
			if err := v.template.Execute(&text, node); err != nil {
				return templateFailure(err)
			}
		}
	default:
		for _, node := range nodes {
			writeStatusBlock(&text, profileName, node)
		}
	}
	if err == nil {
		_, err = text.WriteTo(out)
	}
	return err
}

func writeStatusBlock(out io.Writer, profileName string, node cluster.NodeStatus) {
	if node.Worker {
		fmt.Fprintf(out, "%s\ntype: Worker\nhost: %s\nkubelet: %s\n\n", node.Name, node.Host, node.Kubelet)
		return
	}
	fmt.Fprintf(out, "%s\ntype: Control Plane\nhost: %s\nkubelet: %s\napiserver: %s\nkubeconfig: %s\n",
		node.Name, node.Host, node.Kubelet, node.APIServer, node.Kubeconfig)
	if node.Etcd != "" {
		fmt.Fprintf(out, "etcd: %s\n", node.Etcd)
	}
	fmt.Fprintln(out)
	if node.Kubeconfig == cluster.Misconfigured {
		fmt.Fprintf(out, "WARNING: the kubeconfig does not lead to this cluster.\nMend it with `localkube update-context -p %s`.\n\n", profileName)
	}
}

func writeCompactJSON[T any](out io.Writer, value T) error {
	text, err := json.Marshal(value)
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}

func capitalize(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:size]) + text[size:]
}
