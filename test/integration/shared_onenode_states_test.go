//go:build integration

package integration

import (
	"path/filepath"
	"syscall"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
)

func TestStates(t *testing.T) {
	preferring(t, native, func(t *testing.T, driver string) {
		c := borrow(t, oneNode.on(driver))
		c.deployWeb(t)
		expectAllThawed := func(t *testing.T) {
			t.Helper()
			c.expectFrozen(t, map[string]bool{"kube-apiserver": false, "etcd": false, "httpd": false})
			c.expectState(t, stateRunning)
		}

		step(t, "running", func(t *testing.T) {
			c.expectState(t, stateRunning)
			c.expectClusterStatus(t, 200, "OK")
			equal(t, "the formatted status", c.run(t, "status", "--node="+c.name, "--format={{.Host}}/{{.APIServer}}").stdout, "Running/Running")
			c.run(t, "status", "--node=m02").expect(t, 85)
		})
		step(t, "stale kubeconfig", func(t *testing.T) {
			config, err := clientcmd.LoadFromFile(c.kubeconfig)
			check(t, err)
			config.Clusters[c.name].Server = "https://127.0.0.1:1"
			check(t, clientcmd.WriteToFile(*config, c.kubeconfig))
			c.expectState(t, state{"Running", "Running", "Running", "Misconfigured", 4})
			c.run(t, "status").expect(t, 4, "update-context")
			c.run(t, "update-context").ok(t)
			c.expectState(t, stateRunning)
		})
		step(t, "undisturbed", c.testUndisturbed)
		step(t, "pause", func(t *testing.T) {
			watch := c.launch(t, "status", "--watch=200ms")
			watch.awaitOutput(t, "apiserver: Running")
			c.run(t, "pause").ok(t)
			watch.awaitOutput(t, "apiserver: Paused")
			watch.signalGroup(syscall.SIGINT)
			watch.wait()

			c.run(t, "pause").ok(t)
			c.expectState(t, statePaused)
			c.expectClusterStatus(t, 418, "Paused")
			c.expectFrozen(t, map[string]bool{"kube-apiserver": true, "etcd": true, "httpd": false})
			c.run(t, "unpause").ok(t)
			expectAllThawed(t)
		})
		step(t, "pause one namespace", func(t *testing.T) {
			c.run(t, "pause", "--namespaces=default").ok(t)
			c.expectState(t, state{"Running", "Stopped", "Running", "Configured", 2})
			c.expectFrozen(t, map[string]bool{"kube-apiserver": false, "httpd": true})
			c.run(t, "unpause", "--namespaces=default").ok(t)
			expectAllThawed(t)
		})

		apiServerCgroup := func(t *testing.T) string { return cgroupOf(t, c.processNamed(t, "kube-apiserver"), "freezer") }
		apiServerFrozen := state{"Running", "Running", "Paused", "Configured", 2}
		type pause struct {
			name  string
			apply func(t *testing.T)
			want  state
		}
		pauses := []pause{
			{"pause --node-wide", func(t *testing.T) {
				c.run(t, "pause", "--node-wide").ok(t)
				c.expectFrozen(t, map[string]bool{"containerd": true, "httpd": true})
			}, stateFrozen},
			{"pause -A", func(t *testing.T) {
				c.run(t, "pause", "-A").ok(t)
				c.expectFrozen(t, map[string]bool{"httpd": true})
			}, statePaused},
		}
		if thorough() {
			pauses = append(pauses,
				pause{"the API server's freezer", func(t *testing.T) { freeze(t, apiServerCgroup(t)) }, apiServerFrozen},
				pause{"the node's freezer", func(t *testing.T) { freeze(t, c.nodeCgroup(t, "freezer")) }, stateFrozen},
				pause{"an ancestor's freezer", func(t *testing.T) { freeze(t, filepath.Dir(apiServerCgroup(t))) }, apiServerFrozen},
			)
		}
		if c.inEngine() {
			pauses = append(pauses, pause{driver + " pause", func(t *testing.T) { c.engine(t, "pause", c.name) }, stateFrozen})
		}
		for index, pause := range pauses {
			undos := []string{"unpause"}
			if index == 0 || thorough() {
				undos = append(undos, "start")
			}
			for _, undo := range undos {
				step(t, pause.name+" then "+undo, func(t *testing.T) {
					pause.apply(t)
					c.expectState(t, pause.want)
					c.run(t, undo).ok(t)
					expectAllThawed(t)
					if undo == "start" {
						c.expectWorkingPods(t)
					}
				})
			}
		}
	})
}
