#!/bin/sh
# Has kubeadm make the RBAC, configuration and add-ons that the other components need,
# when the cluster is new or its configuration has changed.
set -eu
. /kind/localkube/common.sh
if [ "$(cat "$state/base-config" 2>/dev/null)" = "$(cksum </kind/kubeadm.conf)" ]; then exit 0; fi

skip=preflight,certs,kubeconfig,etcd,control-plane,kubelet-start,wait-control-plane,upload-config/kubelet
skip=$skip,upload-certs,mark-control-plane,kubelet-finalize,show-join-command
# Once CoreDNS is installed, its Corefile and its replicas are the user's.
if [ -e "$state/base-config" ]; then skip=$skip,addon/coredns; fi
# kube-proxy is the user's too, until a setting of its own changes. Its document is the file's last.
proxy=$({ echo "$API_PORT"; tac /kind/kubeadm.conf | sed '/^---$/,$d'; } | cksum)
if [ "$(cat "$state/proxy-config" 2>/dev/null)" = "$proxy" ]; then skip=$skip,addon/kube-proxy; fi
kubeadm init --config /kind/kubeadm.conf --skip-token-print --skip-phases "$skip"
case $skip in *addon/kube-proxy*) ;; *)
	# With no request it gets next to no CPU on a busy node. On cgroup v1, runc then fails to start it ("unable to freeze").
	kubectl -n kube-system set resources daemonset/kube-proxy --requests cpu=100m
	;;
esac

if [ -e "$state/base-config" ] && [ -n "$(kubectl -n kube-system get deployment coredns --ignore-not-found -o name)" ]; then
	kubectl -n kube-system set env deployment/coredns "KUBERNETES_SERVICE_PORT=$API_PORT"
fi
touch "$state/node-pending"
echo "$proxy" >"$state/proxy-config"
cksum </kind/kubeadm.conf >"$state/base-config"
