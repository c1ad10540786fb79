// Package autoload keeps the images that pods name the same in the nodes as in the user's Docker or Podman.
package autoload

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/localkube/localkube/internal/reconcile"
	"github.com/localkube/localkube/pkg/images"
	"github.com/localkube/localkube/pkg/progress"
)

const (
	// An engine that is down, and a load that failed, are tried again at growing intervals.
	firstReconnect, lastReconnect = time.Second, 15 * time.Second
	firstRetry, lastRetry         = 2 * time.Second, 5 * time.Minute
)

// Config is what Run works with.
type Config struct {
	Core    typedcore.CoreV1Interface
	Engines []images.Engine
	// Nodes returns those that are running.
	Nodes    func(context.Context) ([]images.Node, error)
	SpoolDir string
	Progress progress.Reporter
}

type loader struct {
	Config
	wake signal

	mutex sync.Mutex
	// wanted holds each name that a pod has had, and whether the nodes must be looked at again.
	wanted map[string]bool
	// running gives, for each name, the images that containers have got by it.
	running map[string][]string

	// loaded gives the engine's ID of what each name stands for in the nodes.
	loaded map[string]string
	failed map[string]failedLoad
}

type failedLoad struct {
	id    string
	pause time.Duration
	until time.Time
}

// signal wakes its one reader; several signals while it is busy count as one.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) Write(p []byte) (int, error) {
	s.send()
	return len(p), nil
}

// Run loads an image when a pod names it, and again when its tag moves. It returns only with an error.
func Run(ctx context.Context, config Config) error {
	l := &loader{Config: config, wake: make(signal, 1), wanted: map[string]bool{}, running: map[string][]string{}, loaded: map[string]string{}, failed: map[string]failedLoad{}}
	all, ctx := errgroup.WithContext(ctx)
	all.Go(func() error { return l.watchPods(ctx) })
	for _, engine := range l.Engines {
		all.Go(func() error { return l.watchEngine(ctx, engine) })
	}
	all.Go(func() error {
		for {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-l.wake:
				l.pass(ctx)
			}
		}
	})
	return all.Wait()
}

func (l *loader) watchPods(ctx context.Context) error {
	pods := l.Core.Pods(metav1.NamespaceAll)
	return reconcile.Forever(ctx, reconcile.Subject{
		What: "watching pods for images to load",
		Pass: func(ctx context.Context) (string, error) {
			list, err := pods.List(ctx, metav1.ListOptions{})
			if err != nil {
				return "", err
			}
			for i := range list.Items {
				l.note(&list.Items[i])
			}
			return list.ResourceVersion, nil
		},
		Watch: func(ctx context.Context, version string) (watch.Interface, error) {
			return pods.Watch(ctx, metav1.ListOptions{ResourceVersion: version})
		},
		// An event holds all that is needed, so none calls for a new list.
		Matters: func(event watch.Event) bool {
			if pod, isPod := event.Object.(*corev1.Pod); isPod && event.Type != watch.Deleted {
				l.note(pod)
			}
			return false
		},
	}, l.Progress)
}

func (l *loader) note(pod *corev1.Pod) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, use := range usesOf(pod) {
		// kubelet may have pulled the name from a registry while it was being loaded.
		surprise := use.running != "" && !slices.Contains(l.running[use.image], use.running)
		if surprise {
			l.running[use.image] = append(l.running[use.image], use.running)
		}
		if _, known := l.wanted[use.image]; !known || use.stuck || surprise {
			l.wanted[use.image] = use.stuck || surprise
			l.wake.send()
		}
	}
}

func (l *loader) watchEngine(ctx context.Context, engine images.Engine) error {
	for pause := firstReconnect; ; pause = min(2*pause, lastReconnect) {
		began := time.Now()
		err := engine.Events(ctx, l.wake)
		if time.Since(began) > lastReconnect {
			pause = firstReconnect
		}
		if pause == firstReconnect && ctx.Err() == nil {
			l.Progress.Warn("Auto-load cannot reach %s, and keeps trying: %v", engine.Program, err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		l.wake.send() // a pod may have come while the engine was away
	}
}

// takeWanted returns the names so far, and forgets that any was stuck.
func (l *loader) takeWanted() map[string]bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	wanted := maps.Clone(l.wanted)
	for name := range l.wanted {
		l.wanted[name] = false
	}
	return wanted
}

// pass asks each engine one question, and touches the nodes only for what has changed.
func (l *loader) pass(ctx context.Context) {
	wanted := l.takeWanted()
	for _, engine := range l.Engines {
		if len(wanted) == 0 {
			return
		}
		names := slices.Sorted(maps.Keys(wanted))
		found, _ := engine.Inspect(ctx, names...) // watchEngine reports an engine that is away
		for _, name := range names {
			index := slices.IndexFunc(found, func(img images.EngineImage) bool { return img.HasName(name) })
			if index < 0 {
				continue
			}
			if l.loaded[name] != found[index].ID || wanted[name] {
				l.try(ctx, name, found[index])
			}
			delete(wanted, name)
		}
	}
}

func (l *loader) try(ctx context.Context, name string, img images.EngineImage) {
	earlier := l.failed[name]
	if earlier.id != img.ID {
		earlier = failedLoad{id: img.ID}
	}
	if time.Now().Before(earlier.until) {
		return
	}
	err := l.load(ctx, name, img)
	if ctx.Err() != nil {
		return
	}
	if err == nil {
		l.loaded[name] = img.ID
		delete(l.failed, name)
		return
	}
	if earlier.pause == 0 {
		l.Progress.Warn("Auto-load of %s failed: %v", images.Familiar(name), err)
		l.tellPods(ctx, name, err)
	}
	earlier.pause = min(max(2*earlier.pause, firstRetry), lastRetry)
	earlier.until = time.Now().Add(earlier.pause)
	l.failed[name] = earlier
	delete(l.loaded, name)
	time.AfterFunc(earlier.pause, l.wake.send)
}
