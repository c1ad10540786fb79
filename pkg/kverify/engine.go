package kverify

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/klog/v2"
)

const (
	// pollInterval paces a probe whose success no watch would announce.
	pollInterval = 100 * time.Millisecond
	// watchedInterval is only a safety net, for a watch that is broken.
	watchedInterval = time.Second
	// burstInterval folds a burst of changes into one probe.
	burstInterval = 25 * time.Millisecond
	// recheckInterval keeps the list of unmet checks true during a long wait.
	recheckInterval = 5 * time.Second
	// longestRecheck takes its place where probes are slow, or the checks that hold would starve those that do not.
	longestRecheck = time.Minute
	// recentAge is a little over hopeInterval, so the search for doom pays for such readings.
	recentAge = 2500 * time.Millisecond
	// firstPatience is how long a probe may take before it is tried afresh. It doubles each
	// time it runs out, so it never keeps a slow machine from passing.
	firstPatience = 5 * time.Second
	slowProbe     = time.Second
	// lastWords is how long probes get, once cancelled, to say what they were stuck on.
	lastWords = 400 * time.Millisecond
)

// A trial is a check with what is known of it so far.
type trial struct {
	check
	probing, watching, changed bool
	// began and ended are those of the last probe that finished.
	began, ended   time.Time
	took, patience time.Duration
	holds          bool
	err            error
}

type outcome struct {
	trial    *trial
	began    time.Time
	took     time.Duration
	err      error
	timedOut bool
}

// engine probes checks concurrently until all of them hold at the same time.
type engine struct {
	trials []*trial
	// watch calls changed whenever the collection may have changed, until the context ends.
	watch  func(ctx context.Context, path string, changed func())
	onHold func(name string)

	bringingUp bool
	bringUpErr error
	// lastRise is when something last turned from unmet to met. Only later probes count towards
	// success, so that a check which held early and has broken since cannot pass.
	lastRise time.Time
	// slowest is the longest that a probe has taken to succeed. The last round runs all at once, and
	// begins again if one runs out of patience, so every probe gets several times this.
	slowest time.Duration

	outcomes  chan outcome
	broughtUp chan error
	changes   chan string
	watched   map[string]bool
}

func newEngine(checks []check, watch func(context.Context, string, func()), onHold func(string)) *engine {
	e := &engine{
		watch: watch, onHold: onHold, watched: map[string]bool{},
		outcomes: make(chan outcome, len(checks)), broughtUp: make(chan error, 1), changes: make(chan string),
	}
	for _, check := range checks {
		e.trials = append(e.trials, &trial{check: check, patience: firstPatience})
	}
	return e
}

// run returns nil once everything holds, and otherwise what ended it: the context's cause,
// the error of bringUp, or a *hopeless.
func (e *engine) run(ctx context.Context, bringUp func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if bringUp != nil {
		e.bringingUp = true
		go func() { e.broughtUp <- bringUp(ctx) }()
	}
	for !e.settled() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		select {
		case <-ctx.Done():
		case <-time.After(e.launchDue(ctx)):
		case path := <-e.changes:
			for _, t := range e.trials {
				t.changed = t.changed || slices.Contains(t.watches, path)
			}
		case err := <-e.broughtUp:
			e.bringingUp, e.bringUpErr, e.lastRise = false, err, time.Now()
			if err != nil && !expired(ctx) {
				return err
			}
		case result := <-e.outcomes:
			if expired(ctx) {
				e.recordCutShort(result)
				continue
			}
			e.record(result)
			// What bring-up has yet to replace is no reason to give up.
			if doom, ok := errors.AsType[*hopeless](result.err); ok && !e.bringingUp {
				return doom
			}
		}
	}
	return nil
}

func (e *engine) broughtUpWell() bool { return !e.bringingUp && e.bringUpErr == nil }

func (e *engine) allHold() bool {
	return e.broughtUpWell() && !slices.ContainsFunc(e.trials, func(t *trial) bool { return !t.holds })
}

func (e *engine) settled() bool {
	return e.allHold() && !slices.ContainsFunc(e.trials, e.unconfirmed)
}

func (e *engine) unconfirmed(t *trial) bool { return t.began.Before(e.lastRise) }

// blocker names what keeps a check from being probed, if anything does.
func (e *engine) blocker(t *trial) string {
	for _, other := range e.trials {
		if !other.holds && slices.Contains(t.needs, other.name) {
			return other.name
		}
	}
	if !e.broughtUpWell() && t.name != checkAPIServer {
		return bringUpName
	}
	return ""
}

// launchDue starts the probes whose time has come, and returns the time until the next one's.
func (e *engine) launchDue(ctx context.Context) time.Duration {
	now, next := time.Now(), time.Hour
	for _, t := range e.trials {
		if t.probing || e.blocker(t) != "" {
			continue
		}
		if remaining := t.ended.Add(e.pause(t)).Sub(now); remaining > 0 {
			next = min(next, remaining)
		} else {
			e.launch(ctx, t, now)
		}
	}
	return next
}

func (e *engine) pause(t *trial) time.Duration {
	_, onNode := errors.AsType[*nodeFault](t.err)
	// A probe this slow means a machine that is short of CPU, which the cluster needs more than we do.
	excess := t.took - slowProbe
	rest := min(2*excess, recheckInterval)
	switch {
	case t.holds && e.allHold() && e.unconfirmed(t):
		return 0
	case t.holds:
		return min(max(recheckInterval, 10*excess), longestRecheck)
	case t.changed:
		return max(burstInterval, rest)
	case onNode || len(t.watches) == 0:
		return max(pollInterval, rest)
	}
	return max(watchedInterval, rest)
}

func (e *engine) launch(ctx context.Context, t *trial, now time.Time) {
	// A check that holds at once, as on a running cluster, never pays for its watches.
	if t.err != nil && !t.watching {
		e.startWatches(ctx, t)
	}
	if t.holds && !e.allHold() {
		now = now.Add(-recentAge) // only a recheck, so it need not cost a reading of its own
	}
	t.probing, t.changed = true, false
	ctx, cancel := context.WithTimeout(ctx, max(t.patience, 5*e.slowest))
	go func() {
		defer cancel()
		launched := time.Now()
		err := t.probe(ctx, now)
		e.outcomes <- outcome{trial: t, began: now, took: time.Since(launched), err: err, timedOut: err != nil && expired(ctx)}
	}()
}

func (e *engine) startWatches(ctx context.Context, t *trial) {
	t.watching = true
	for _, path := range t.watches {
		if e.watched[path] {
			continue
		}
		e.watched[path] = true
		go e.watch(ctx, path, func() {
			select {
			case e.changes <- path:
			case <-ctx.Done():
			}
		})
	}
}

func (e *engine) record(result outcome) {
	t, held := result.trial, result.trial.holds
	t.probing, t.began, t.ended, t.took = false, result.began, time.Now(), result.took
	klog.V(3).Infof("probed %s in %s: %v", t.name, t.took.Round(time.Millisecond), result.err)
	if result.timedOut {
		t.patience = 2 * max(t.patience, 5*e.slowest)
	}
	if t.holds = result.err == nil || errors.Is(result.err, errLeftOut); !t.holds {
		t.err = result.err
		t.changed = t.changed || !t.watching && len(t.watches) > 0
		return
	}
	t.err, e.slowest = nil, max(e.slowest, result.took)
	if !held {
		e.lastRise, t.began = t.ended, t.ended
	}
	if result.err == nil {
		e.onHold(t.name)
	}
}

// recordCutShort takes the error of a cancelled probe only for want of a real one.
func (e *engine) recordCutShort(result outcome) {
	result.trial.probing = false
	if result.trial.err == nil && !errors.Is(result.err, errLeftOut) {
		result.trial.err = result.err
	}
}

// drain lets what run has cancelled come to an end, and abandons what hangs.
func (e *engine) drain() {
	timeout := time.After(lastWords)
	for e.bringingUp || slices.ContainsFunc(e.trials, func(t *trial) bool { return t.probing }) {
		select {
		case result := <-e.outcomes:
			e.recordCutShort(result)
		case e.bringUpErr = <-e.broughtUp:
			e.bringingUp = false
		case <-timeout:
			return
		}
	}
}
