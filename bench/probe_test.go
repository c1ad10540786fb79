//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// fakeCluster refuses the first pod, as a cluster with no service account does. Each watch
// reports the next of the "name phase" events, and breaks.
func fakeCluster(t *testing.T, nodes int, events ...string) (c cluster, created, watches *atomic.Int32) {
	t.Helper()
	created, watches = new(atomic.Int32), new(atomic.Int32)
	var refused atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.Method == http.MethodPost && !refused.Swap(true):
			w.WriteHeader(http.StatusForbidden)
		case r.Method == http.MethodPost:
			created.Add(1)
			_, _ = io.WriteString(w, `{"apiVersion":"v1","kind":"Pod"}`)
		case strings.HasSuffix(r.URL.Path, "/nodes"):
			items, _ := json.Marshal(make([]struct{}, nodes))
			fmt.Fprintf(w, `{"apiVersion":"v1","kind":"NodeList","items":%s}`, items)
		case r.URL.Query().Has("watch"):
			name, phase, _ := strings.Cut(events[min(int(watches.Add(1)), len(events))-1], " ")
			fmt.Fprintf(w, `{"type":"ADDED","object":{"apiVersion":"v1","kind":"Pod","metadata":{"name":%q},"status":{"phase":%q}}}`, name, phase)
		}
	}))
	t.Cleanup(server.Close)
	c = cluster{nodes: nodes, kubeconfig: filepath.Join(t.TempDir(), "config")}
	writeFile(t, c.kubeconfig, `{"current-context":"c","contexts":[{"name":"c","context":{"cluster":"c"}}],
		"clusters":[{"name":"c","cluster":{"server":"`+server.URL+`"}}]}`)
	return c, created, watches
}

func TestProbeWaitsForAPodOnEveryNode(t *testing.T) {
	c, created, watches := fakeCluster(t, 2, "a Running", "a Succeeded", "a Succeeded", "b Pending", "b Succeeded")
	_, err := awaitUsable(t.Context(), c, time.Minute)
	check(t, err)
	equal(t, created.Load(), 2)
	equal(t, watches.Load(), 5)
}

func TestProbeDoesNotCountAFailedPod(t *testing.T) {
	c, _, _ := fakeCluster(t, 1, "a Pending", "a Failed")
	if _, err := awaitUsable(t.Context(), c, time.Minute); err == nil || !strings.Contains(err.Error(), "pod a failed") {
		t.Errorf("got %v", err)
	}
}
