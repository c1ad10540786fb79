package kverify

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/localkube/localkube/pkg/profile"
	"github.com/localkube/localkube/pkg/progress"
)

// observer reads a cluster on behalf of all the probes.
type observer struct {
	Cluster
	api    *api
	report progress.Reporter
	told   sync.Map

	snapshots  map[string]*shared[*snapshot]
	systemPods shared[*corev1.PodList]
	leases     shared[*coordinationv1.LeaseList]
	workloads  shared[[]workload]
}

func newObserver(cluster Cluster, report progress.Reporter) (*observer, error) {
	if !slices.ContainsFunc(cluster.Nodes, func(n Node) bool { return n.ControlPlane }) {
		return nil, errors.New("the cluster has no control-plane node")
	}
	api, err := newAPI(cluster.REST)
	if err != nil {
		return nil, err
	}
	o := &observer{Cluster: cluster, api: api, report: report, snapshots: map[string]*shared[*snapshot]{}}
	for _, node := range cluster.Nodes {
		o.snapshots[node.Name] = &shared[*snapshot]{read: func(ctx context.Context) (*snapshot, error) { return takeSnapshot(ctx, node) }}
	}
	o.systemPods.read = func(ctx context.Context) (*corev1.PodList, error) {
		return api.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	}
	o.leases.read = func(ctx context.Context) (*coordinationv1.LeaseList, error) {
		return api.CoordinationV1().Leases(corev1.NamespaceNodeLease).List(ctx, metav1.ListOptions{})
	}
	o.workloads.read = o.listWorkloads
	return o, nil
}

func (o *observer) watch(ctx context.Context, path string, changed func()) {
	o.api.watch(ctx, path, changed)
}

func (o *observer) controlPlane() Node {
	return o.Nodes[slices.IndexFunc(o.Nodes, func(n Node) bool { return n.ControlPlane })]
}

func (o *observer) tellOnce(message string) {
	if _, told := o.told.LoadOrStore(message, true); !told {
		o.report.Info("%s", message)
	}
}

// recently is the asOf of a reading that may be a little old, because success does not rest on it.
func recently() time.Time { return time.Now().Add(-recentAge) }

// justNow is the asOf of a look for causes. Those that run together share one reading.
func justNow() time.Time { return time.Now().Add(-hopeInterval / 2) }

// awaitsCNI reports whether the user has yet to bring the pod network that they asked to bring.
func (o *observer) awaitsCNI(ctx context.Context) (bool, error) {
	if o.Profile.KubernetesConfig.CNI != profile.CNINone {
		return false, nil
	}
	seen, err := o.snapshots[o.controlPlane().Name].get(ctx, recently())
	if err != nil || seen.cniConfig != "" {
		return false, err
	}
	o.tellOnce("No CNI is installed yet (--cni=false), so the checks leave out what needs one: the node's Ready condition, CoreDNS and other pods on the pod network, dns and addons.")
	return true, nil
}

// shared lets probes that run together make one reading, because a command in a node is costly.
type shared[T any] struct {
	read func(context.Context) (T, error)

	mutex  sync.Mutex
	newest *reading[T]
	good   T
}

type reading[T any] struct {
	began time.Time
	done  chan struct{}
	value T
	err   error
	// cutShort is true if the context of whoever began it ended first.
	cutShort bool
}

// get returns a reading begun at asOf or later. Callers must not change it.
func (s *shared[T]) get(ctx context.Context, asOf time.Time) (T, error) {
	s.mutex.Lock()
	r := s.newest
	if r != nil && !r.began.Before(asOf) {
		s.mutex.Unlock()
		select {
		case <-r.done:
			if r.cutShort && !expired(ctx) {
				return s.get(ctx, r.began.Add(time.Nanosecond)) // any reading but that one
			}
			return r.value, r.err
		case <-ctx.Done():
			var none T
			return none, ctx.Err()
		}
	}
	r = &reading[T]{began: time.Now(), done: make(chan struct{})}
	s.newest = r
	s.mutex.Unlock()

	defer close(r.done)
	if r.value, r.err = s.read(ctx); r.err == nil {
		s.mutex.Lock()
		s.good = r.value
		s.mutex.Unlock()
	}
	r.cutShort = r.err != nil && expired(ctx)
	return r.value, r.err
}

// last returns the last reading that succeeded, or the zero value.
func (s *shared[T]) last() T {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.good
}

// onEach does the work for all items at once, and returns the errors in the items' order.
func onEach[T any](items []T, work func(T) error) error {
	errs := make([]error, len(items))
	var group sync.WaitGroup
	for i, item := range items {
		group.Go(func() { errs[i] = work(item) })
	}
	group.Wait()
	return joinFindings(errs)
}

// findings is several errors on one line.
type findings []error

func joinFindings(errs []error) error {
	if errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil }); len(errs) == 0 {
		return nil
	}
	return findings(errs)
}

func (f findings) Unwrap() []error { return f }

func (f findings) Error() string {
	message := f[0].Error()
	for _, err := range f[1:] {
		message += "; " + err.Error()
	}
	return message
}
