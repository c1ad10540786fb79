package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/template"
	"time"

	"github.com/spf13/cobra"

	"github.com/localkube/localkube/pkg/cluster"
	"github.com/localkube/localkube/pkg/failure"
)

const wordRunning = "Running"

// The bits of the exit code of status.
const (
	hostDown exitStatus = 1 << iota
	kubernetesDown
	kubeconfigWrong
)

// statusView is the form in which status prints.
type statusView struct {
	json, clusterLayout bool
	template            *template.Template
	node                string
}

func newStatusCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the state of each node",
		Long: `Show the state of each node. The exit code adds up 1 for a host that is not
running, 2 for kubelet or the API server, and 4 for the kubeconfig.`,
		Example: "  localkube status\n  localkube status -o json --layout=cluster\n  localkube status --format='{{.APIServer}}' --watch=5s",
		Args:    noArgs,
	}
	output := addChoiceFlag(cmd, "output", "o", "form of the output", "text", "json")
	layout := addChoiceFlag(cmd, "layout", "l", "shape of the JSON", "nodes", "cluster")
	format := cmd.Flags().StringP("format", "f", "", "Go `template` over Name, Host, Kubelet, APIServer, Kubeconfig and Worker")
	node := a.addNodeFlag(cmd, "n", "show only this node")
	watch := cmd.Flags().StringP("watch", "w", "", "print again at this `interval`, until interrupted")
	cmd.Flags().Lookup("watch").NoOptDefVal = "1s"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		view, err := newStatusView(output.chosen, layout.chosen, *format, *node)
		if err != nil {
			return err
		}
		a.json = view.json
		if *watch == "" {
			return a.showStatus(cmd.Context(), view)
		}
		interval, err := parsePositiveDuration(*watch)
		if err != nil {
			return fmt.Errorf("--watch: %w", err)
		}
		return a.watchStatus(cmd.Context(), view, interval)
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

func (a *app) watchStatus(ctx context.Context, view statusView, interval time.Duration) error {
	for {
		var status exitStatus
		err := a.showStatus(ctx, view)
		if isState := errors.As(err, &status) && int(status) != failure.GuestNotFound.ExitCode; err != nil && !isState {
			return err
		}
		if view.json || view.template != nil {
			fmt.Fprintln(a.stdout) // these forms end with no newline of their own
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(interval):
		}
	}
}

func (a *app) showStatus(ctx context.Context, view statusView) error {
	c, err := a.cluster(nil)
	if err != nil {
		return err
	}
	p, err := c.Profile()
	if failure.Is(err, failure.GuestNotFound) {
		// Editors take anything on standard error for a broken installation.
		missing := failure.From(err)
		a.reporter().Info("%s", capitalize(missing.Error()))
		a.reporter().Info("%s", missing.Advice)
		return exitStatus(missing.Reason.ExitCode)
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
	if err := view.print(a.stdout, p.Name, nodes); err != nil {
		return err
	}
	a.warnOfFault(c, view, nodes)
	if code := statusExitCode(nodes); code != 0 {
		return code
	}
	return nil
}

// warnOfFault keeps out of standard error where editors watch that, and out of standard output where it is data.
func (a *app) warnOfFault(c *cluster.Cluster, view statusView, nodes []cluster.NodeStatus) {
	out := a.stdout
	if view.json || view.template != nil {
		out = a.stderr
	}
	for _, node := range nodes {
		if node.Fault != "" {
			fmt.Fprintf(out, "WARNING: %s.\n\n", node.Fault)
		} else if err := c.CompanionFault(); err != nil && node.APIServer == wordRunning {
			fmt.Fprintf(out, "WARNING: %v.\n\n", err)
		}
	}
}

func statusExitCode(nodes []cluster.NodeStatus) exitStatus {
	if len(nodes) == 0 {
		return hostDown | kubernetesDown | kubeconfigWrong
	}
	var code exitStatus
	for _, node := range nodes {
		if node.Host != wordRunning {
			code |= hostDown
		}
		if node.Kubelet != wordRunning || node.APIServer != wordRunning && node.APIServer != cluster.Irrelevant {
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
	switch {
	case v.clusterLayout:
		err = writeCompactJSON(&text, newClusterState(profileName, nodes))
	case v.json && len(nodes) == 1:
		err = writeCompactJSON(&text, nodes[0])
	case v.json:
		err = writeCompactJSON(&text, nodes)
	case v.template != nil:
		for _, node := range nodes {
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
	fmt.Fprintf(out, "%s\ntype: Control Plane\nhost: %s\nkubelet: %s\napiserver: %s\nkubeconfig: %s\n\n",
		node.Name, node.Host, node.Kubelet, node.APIServer, node.Kubeconfig)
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
