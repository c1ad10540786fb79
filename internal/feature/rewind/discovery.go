package rewind

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// offers says of groups' resources ("widgets.example.com") and versions ("v1.example.com") whether the API is to offer them.
type offers map[string]bool

func (c *comparison) offers() offers {
	wanted := offers{}
	for key := range c.changed {
		r := parseKey(key)
		switch saved, wasSaved := c.saved[key]; {
		case !r.is(definitions, apiServices):
		case !wasSaved:
			wanted[r.name] = false
		case r.is(definitions) && isServed(saved):
			wanted[r.name] = true
		}
	}
	return wanted
}

func isServed(definition stored) bool {
	type condition struct{ Type, Status string }
	var parsed struct {
		Status struct{ Conditions []condition }
	}
	return json.Unmarshal(definition.data, &parsed) == nil && len(servedVersions(definition)) > 0 &&
		slices.Contains(parsed.Status.Conditions, condition{"Established", "True"})
}

func servedVersions(definition stored) (names []string) {
	type version struct {
		Name   string
		Served bool
	}
	var parsed struct{ Spec struct{ Versions []version } }
	if json.Unmarshal(definition.data, &parsed) != nil {
		return nil
	}
	for _, v := range parsed.Spec.Versions {
		if v.Served {
			names = append(names, v.Name)
		}
	}
	return names
}

// lagging names something about which the API server's list of groups has not caught up, or nothing.
func (o offers) lagging(ctx context.Context, config *rest.Config) (string, error) {
	if len(o) == 0 {
		return "", nil
	}
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return "", err
	}
	answer, err := client.RESTClient().Get().AbsPath("/apis").SetHeader("Accept", discovery.AcceptV2).DoRaw(ctx)
	var groups discoveryv2.APIGroupDiscoveryList
	if err == nil {
		err = json.Unmarshal(answer, &groups)
	}
	if err != nil {
		return "", fmt.Errorf("listing the API's groups: %w", err)
	}
	offered := set[string]{}
	for _, group := range groups.Items {
		for _, version := range group.Versions {
			offered[version.Version+"."+group.Name] = true
			for _, resource := range version.Resources {
				offered[strings.ToLower(resource.Resource)+"."+group.Name] = true
			}
		}
	}
	for name, wanted := range o {
		if offered[name] != wanted {
			return "the API's offer of " + name, nil
		}
	}
	return "", nil
}
