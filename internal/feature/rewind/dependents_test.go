package rewind

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhatTheAPIServerTookForALeakComesBackWhileItIsNeeded(t *testing.T) {
	const (
		address, service  = "ipaddresses/10.96.0.10", "services/specs/a/web"
		hidden            = "ipaddresses/10.96.0.11"
		offer, definition = "apiregistration.k8s.io/apiservices/v1.a.b", "apiextensions.k8s.io/customresourcedefinitions/things.a.b"
		aggregated        = "apiregistration.k8s.io/apiservices/v2.a.b"
		sibling           = "apiextensions.k8s.io/customresourcedefinitions/others.a.b"
		leaked, orphan    = "ipaddresses/10.96.0.12", "ipaddresses/10.96.0.13"
	)
	addressOf := func(number int, name string) stored {
		return encode(&networkingv1.IPAddress{ObjectMeta: metav1.ObjectMeta{UID: uid(number)},
			Spec: networkingv1.IPAddressSpec{ParentRef: &networkingv1.ParentReference{Resource: "services", Namespace: "a", Name: name}}})
	}
	serviceAt := func(number int, addresses ...string) stored {
		return encode(&corev1.Service{ObjectMeta: metav1.ObjectMeta{UID: uid(number)}, Spec: corev1.ServiceSpec{ClusterIPs: addresses}})
	}
	serving := func(number int, version string) stored {
		return stored{data: fmt.Appendf(nil, `{"metadata": {"uid": %q}, "spec": {"versions": [{"name": %q, "served": true}, {"name": "v1"}]}}`, uid(number), version)}
	}
	managed := func(meta *metav1.ObjectMeta) {
		meta.Labels = map[string]string{"kube-aggregator.kubernetes.io/automanaged": "true"}
	}
	saved := objects{
		address: addressOf(1, "web"), service: serviceAt(2, "10.96.0.10"), leaked: addressOf(3, "web"), orphan: addressOf(4, "absent"),
		hidden: addressOf(5, "encrypted"), "services/specs/a/encrypted": {data: []byte("k8s:enc:")},
		offer: plain(6, managed), definition: serving(7, "v1"), sibling: serving(11, "v3"), aggregated: plain(8),
	}
	for name, c := range map[string]struct {
		gone, puts, deletes []string
		written             objects
	}{
		"nothing happened":             {},
		"deleted as leaks":             {gone: []string{address, hidden, offer}, puts: []string{offer, address, hidden}},
		"made anew":                    {written: objects{offer: plain(9, managed)}, puts: []string{offer}, deletes: []string{offer}},
		"edited":                       {written: objects{offer: plain(6, labelled)}},
		"a sibling came to serve it":   {gone: []string{offer, definition}, written: objects{sibling: serving(11, "v1")}, puts: []string{offer}},
		"leaks in the snapshot":        {gone: []string{leaked, orphan}},
		"deleted with their parents":   {gone: []string{address, service, offer, definition}},
		"a pod deleted its APIService": {gone: []string{aggregated}},
		"a pod renewed its APIService": {written: objects{aggregated: plain(9)}},
		"another Service took over":    {written: objects{service: serviceAt(9, "10.96.0.10"), address: addressOf(10, "web")}},
		"the Service gave it up":       {gone: []string{address}, written: objects{service: serviceAt(2)}},
		"the CRD's versions changed":   {gone: []string{offer}, written: objects{definition: serving(7, "v2")}},
		"a pod put its own in place":   {written: objects{offer: plain(9)}},
	} {
		live := maps.Clone(saved)
		maps.Copy(live, c.written)
		maps.DeleteFunc(live, func(key string, _ stored) bool { return slices.Contains(c.gone, key) })
		want := writes{puts: objects{}}
		for _, key := range c.puts {
			want.puts["/registry/"+key] = saved[key]
		}
		for _, key := range c.deletes {
			want.deletes = append(want.deletes, "/registry/"+key)
		}
		kept := newComparison(inRegistry(saved), nil).dependents()
		// A slow API server deletes the same object more than once.
		for look := range 2 {
			if w := kept.lost(inRegistry(live)); !same(w.puts, want.puts) || !slices.Equal(w.deletes, want.deletes) {
				t.Errorf("%s, look %d: it puts %q and deletes %q", name, look+1, slices.Sorted(maps.Keys(w.puts)), w.deletes)
			}
		}
	}
}
