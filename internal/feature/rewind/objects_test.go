package rewind

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func encode(object interface{ Marshal() ([]byte, error) }) stored {
	raw, _ := object.Marshal()
	envelope, _ := (&runtime.Unknown{Raw: raw}).Marshal()
	return stored{data: append([]byte(protobufPrefix), envelope...)}
}

func uid(number int) types.UID {
	return types.UID(fmt.Sprintf("00000000-0000-0000-0000-%012d", number))
}

// plain is an object of any type, of which only the metadata counts.
func plain(number int, edits ...func(*metav1.ObjectMeta)) stored {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: uid(number)}}
	for _, edit := range edits {
		edit(&object.ObjectMeta)
	}
	return encode(object)
}

func labelled(meta *metav1.ObjectMeta)    { meta.Labels = map[string]string{"later": "yes"} }
func terminating(meta *metav1.ObjectMeta) { meta.DeletionTimestamp = new(metav1.Unix(1, 0)) }
func ownedBy(number int) func(*metav1.ObjectMeta) {
	return func(meta *metav1.ObjectMeta) {
		meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", UID: uid(number)}}
	}
}

func inRegistry(all objects) objects {
	prefixed := objects{}
	for key, object := range all {
		prefixed["/registry/"+key] = object
	}
	return prefixed
}

func same(a, b objects) bool {
	return maps.EqualFunc(a, b, func(a, b stored) bool { return bytes.Equal(a.data, b.data) })
}

// fakeEtcd logs each event as a watcher would see it.
type fakeEtcd struct {
	sync.Mutex
	objects  objects
	written  map[string]int64
	revision int64
	events   []string
}

func newFakeEtcd(all objects) *fakeEtcd {
	return &fakeEtcd{objects: maps.Clone(all), written: map[string]int64{}, revision: 1}
}

func (f *fakeEtcd) read(_ context.Context, after int64) (reading, error) {
	found := reading{f.revision, len(f.objects), maps.Clone(f.objects)}
	maps.DeleteFunc(found.objects, func(key string, _ stored) bool { return max(f.written[key], 1) <= after })
	return found, nil
}

func (f *fakeEtcd) put(_ context.Context, key string, value stored) error {
	f.Lock()
	defer f.Unlock()
	f.revision++
	f.objects[key], f.written[key], f.events = value, f.revision, append(f.events, "put "+key)
	return nil
}

func (f *fakeEtcd) remove(_ context.Context, key string) error {
	f.Lock()
	defer f.Unlock()
	f.revision++
	delete(f.objects, key)
	f.events = append(f.events, "delete "+key)
	return nil
}

// rewindObjects calls meanwhile after its first look at etcd.
func rewindObjects(t *testing.T, saved objects, etcd *fakeEtcd, meanwhile func()) *Rewind {
	t.Helper()
	r := &Rewind{comparison: newComparison(saved, set[string]{"real": true}), live: mirror{store: etcd}}
	var err error
	r.found, err = r.live.refresh(t.Context())
	check(t, err)
	r.pending, err = r.next(r.found)
	check(t, err)
	meanwhile()
	check(t, r.writeObjects(t.Context()))
	return r
}

func TestRandomChangesAreUndoneAndNothingElseIsWritten(t *testing.T) {
	kinds := []string{"configmaps/a/", "namespaces/", "example.com/parts/a/", "services/specs/a/", "jobs/a/"}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		key := func() string { return fmt.Sprint("/registry/", kinds[random.IntN(len(kinds))], random.IntN(8)) }
		saved, touched := objects{}, set[string]{"/registry/configmaps/a/first": true}
		for number := range 20 {
			saved[key()] = plain(number)
		}
		etcd := newFakeEtcd(saved)
		check(t, etcd.put(t.Context(), "/registry/configmaps/a/first", plain(99)))
		meddle := func() {
			for range random.IntN(10) {
				chosen := key()
				if touched[chosen] = true; random.IntN(3) == 0 {
					check(t, etcd.remove(t.Context(), chosen))
				} else {
					check(t, etcd.put(t.Context(), chosen, plain(random.IntN(40), labelled)))
				}
			}
		}
		meddle()
		rewindObjects(t, saved, etcd, meddle)
		if !same(etcd.objects, saved) {
			t.Fatalf("seed %d: etcd holds %v, want %v", seed, slices.Sorted(maps.Keys(etcd.objects)), slices.Sorted(maps.Keys(saved)))
		}
		for _, event := range etcd.events {
			if _, key, _ := strings.Cut(event, " "); !touched[key] {
				t.Fatalf("seed %d: %s, which had not changed", seed, event)
			}
		}
	}
}

func TestWhatWatchersSeeAndWhenTheControllersRestart(t *testing.T) {
	deployment := func(generation int64, ready int32) stored {
		return encode(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{UID: uid(1), Generation: generation}, Status: appsv1.DeploymentStatus{ReadyReplicas: ready}})
	}
	selecting := encode(&corev1.Service{Spec: corev1.ServiceSpec{Selector: map[string]string{"a": "b"}}})
	backends := func(ip string) stored {
		return encode(&corev1.Endpoints{ObjectMeta: metav1.ObjectMeta{UID: uid(1)}, Subsets: []corev1.EndpointSubset{{Addresses: []corev1.EndpointAddress{{IP: ip}}}}}) //nolint:staticcheck // clusters still have them
	}
	for name, test := range map[string]struct {
		saved, live objects
		events      string
		controllers bool
	}{
		"additions": {objects{}, objects{"apiregistration.k8s.io/apiservices/v1.a.b": plain(3), "namespaces/a": plain(1, terminating), "a.b/parts/a/x": plain(2)},
			"delete a.b/parts/a/x, delete namespaces/a, delete apiregistration.k8s.io/apiservices/v1.a.b", false},
		"an edit":            {objects{"configmaps/a/x": plain(1)}, objects{"configmaps/a/x": plain(1, labelled)}, "put configmaps/a/x", false},
		"another UID":        {objects{"configmaps/a/x": plain(1)}, objects{"configmaps/a/x": plain(2)}, "delete configmaps/a/x, put configmaps/a/x", false},
		"a held deletion":    {objects{"configmaps/a/x": plain(1)}, objects{"configmaps/a/x": plain(1, terminating)}, "delete configmaps/a/x, put configmaps/a/x", false},
		"an owner returns":   {objects{"a.b/parts/x": plain(1), "secrets/a/y": plain(2, ownedBy(1))}, objects{"secrets/a/y": plain(2, ownedBy(1))}, "put a.b/parts/x", true},
		"a namespace":        {objects{"namespaces/a": plain(1), "secrets/a/y": plain(2)}, objects{}, "put namespaces/a, put secrets/a/y", true},
		"encrypted":          {objects{"secrets/a/y": {data: []byte("k8s:enc:1")}}, objects{"secrets/a/y": {data: []byte("k8s:enc:2")}}, "delete secrets/a/y, put secrets/a/y", true},
		"a workload's spec":  {objects{"deployments/a/x": deployment(1, 1)}, objects{"deployments/a/x": deployment(2, 1)}, "put deployments/a/x", true},
		"only its status":    {objects{"deployments/a/x": deployment(1, 1)}, objects{"deployments/a/x": deployment(1, 0)}, "", false},
		"a pod's address":    {objects{"services/specs/a/x": selecting, "services/endpoints/a/x": backends("1")}, objects{"services/specs/a/x": selecting, "services/endpoints/a/x": backends("2")}, "", false},
		"endpoints by hand":  {objects{"services/endpoints/a/x": backends("1")}, objects{"services/endpoints/a/x": backends("2")}, "put services/endpoints/a/x", true},
		"signs of life":      {objects{"leases/kube-node-lease/real": plain(1)}, objects{"leases/kube-node-lease/real": plain(2), "masterleases/1": plain(3), "leases/kube-system/apiserver-a": plain(4)}, "", false},
		"a test's own lease": {objects{}, objects{"leases/kube-node-lease/fake": plain(1)}, "delete leases/kube-node-lease/fake", false},
	} {
		etcd := newFakeEtcd(inRegistry(test.live))
		r := rewindObjects(t, inRegistry(test.saved), etcd, func() {})
		if got := strings.ReplaceAll(strings.Join(etcd.events, ", "), "/registry/", ""); got != test.events || r.controllers != test.controllers {
			t.Errorf("%s: got %q and a restart: %t", name, got, r.controllers)
		}
	}
}

func TestANodeGetsItsSavedSpecAndKeepsItsHealth(t *testing.T) {
	const key = "/registry/minions/real"
	node := corev1.Node{ObjectMeta: metav1.ObjectMeta{UID: uid(1)}, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Message: "old"}}}}
	saved := objects{key: encode(&node)}
	node.Status.Conditions[0].Message = "new"
	beating := newFakeEtcd(objects{key: encode(&node)})
	if rewindObjects(t, saved, beating, func() {}); len(beating.events) > 0 {
		t.Errorf("a heartbeat led to %q", beating.events)
	}
	want := encode(&node)
	node.Spec.Unschedulable, node.Labels = true, map[string]string{"later": "yes"}
	node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: "Later"})
	node.Status.Capacity = corev1.ResourceList{"later.test/gpu": {}}
	cordoned := newFakeEtcd(objects{key: encode(&node)})
	if rewindObjects(t, saved, cordoned, func() {}); !same(cordoned.objects, objects{key: want}) {
		t.Errorf("the node is %q", cordoned.objects[key].data)
	}
}

func TestOnlyWhatStemsFromThePastIsAStraggler(t *testing.T) {
	saved := inRegistry(objects{"replicasets/a/kept": plain(1)})
	live := inRegistry(objects{"replicasets/a/kept": plain(1), "replicasets/a/gone": plain(2), "namespaces/gone": plain(3), "services/endpoints/a/gone": plain(4)})
	past := rewindObjects(t, saved, newFakeEtcd(live), func() {}).discarded()
	ofUnseen := plain(10, ownedBy(99))
	got := past.stragglers(inRegistry(objects{
		"pods/a/of-unseen": ofUnseen,
		"pods/a/of-kept":   plain(5, ownedBy(1)), "pods/a/of-gone": plain(6, ownedBy(2)), "secrets/a/of-that-pod": plain(7, ownedBy(6)),
		"serviceaccounts/gone/default": plain(8), "services/endpoints/a/gone": plain(9),
	}), saved)
	slices.Sort(got)
	if want := "pods/a/of-gone pods/a/of-unseen secrets/a/of-that-pod serviceaccounts/gone/default services/endpoints/a/gone"; strings.ReplaceAll(strings.Join(got, " "), "/registry/", "") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestADeletionThatGoesOnIsNoticed(t *testing.T) {
	const definition, part = "/registry/apiextensions.k8s.io/customresourcedefinitions/parts.a.b", "/registry/a.b/parts/x"
	saved := objects{definition: plain(1), part: plain(2), "/registry/secrets/a/other": plain(3)}
	live := maps.Clone(saved)
	live[definition] = plain(1, terminating)
	past := rewindObjects(t, saved, newFakeEtcd(live), func() {}).discarded()
	if kept, lost := past.lostAgain(objects{part: plain(2)}), past.lostAgain(objects{}); kept != "" || lost != part {
		t.Errorf("got %q with the object there, and %q without", kept, lost)
	}
}

func TestAUsersObjectIsNotPartOfANewCluster(t *testing.T) {
	by := func(manager string) stored {
		return plain(1, func(meta *metav1.ObjectMeta) { meta.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: manager}} })
	}
	own := objects{"clusterroles/a": by("kube-apiserver"), "daemonsets/kube-system/kube-proxy": by("kubectl-set"), "serviceaccounts/default/default": plain(1)}
	if key := foreignObject(inRegistry(own)); key != "" {
		t.Errorf("%s counts as the user's", key)
	}
	for key, object := range (objects{"namespaces/a": by("kubectl-create"), "secrets/kube-system/a": by("helm"), "configmaps/default/empty": plain(1)}) {
		if foreignObject(inRegistry(objects{key: object})) == "" {
			t.Errorf("%s counts as the cluster's", key)
		}
	}
}

func FuzzEtcdsAnswer(f *testing.F) {
	pair := message{}.withBytes(fieldKey, []byte("/registry/pods/a/b")).withBytes(keyValue, plain(1).data).withNumber(keyLease, 7)
	f.Add([]byte(message{}.withBytes(answerHeader, message{}.withNumber(headerRevision, 5)).withBytes(answerKey, pair).withNumber(answerCount, 1)))
	f.Fuzz(func(t *testing.T, answer []byte) {
		found, err := parseRange(answer)
		if err != nil {
			return
		}
		if w, err := newComparison(found.objects, nil).next(found.objects); err != nil || !w.empty() {
			t.Errorf("the objects differ from themselves: %v, %v", w, err)
		}
	})
}
