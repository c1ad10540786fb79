package cruntime

import (
	"slices"
	"testing"
)

func TestParseContainers(t *testing.T) {
	got, err := parseContainers([]byte(`{"containers": [
		{"id": "a1", "metadata": {"name": "etcd", "attempt": 1}, "state": "CONTAINER_RUNNING",
		 "labels": {"io.kubernetes.pod.name": "etcd-n", "io.kubernetes.pod.namespace": "kube-system"}},
		{"id": "b2", "state": "CONTAINER_EXITED"}]}`))
	want := []Container{{ID: "a1", Name: "etcd", Pod: "etcd-n", Namespace: "kube-system", Running: true}, {ID: "b2"}}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
	if _, err := parseContainers([]byte(`{"containers": [`)); err == nil {
		t.Error("a cut listing was accepted")
	}
}
