package cruntime

import (
	"slices"
	"testing"
	"time"
)

func TestParseContainers(t *testing.T) {
	got, err := parseContainers([]byte(`{"containers": [
		{"id": "a1", "metadata": {"name": "etcd", "attempt": 1}, "state": "CONTAINER_RUNNING", "createdAt": "7", "image": {"image": "sha256:e"},
		 "labels": {"io.kubernetes.pod.name": "etcd-n", "io.kubernetes.pod.namespace": "kube-system"}},
		{"id": "b2", "state": "CONTAINER_EXITED"}]}`))
	want := []Container{
		{id: "a1", imageID: "sha256:e", created: time.Unix(0, 7), Name: "etcd", Pod: "etcd-n", Namespace: "kube-system", Running: true},
		{id: "b2", created: time.Unix(0, 0)},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
	if _, err := parseContainers([]byte(`{"containers": [`)); err == nil {
		t.Error("a cut listing was accepted")
	}
}
