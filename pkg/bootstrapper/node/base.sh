#!/bin/sh
# Has kubeadm make the RBAC, configuration and add-ons that the other components need,
# when the cluster is new or its configuration has changed.
set -eu
. /kind/localkube/common.sh
# The records below are of one etcd's content, and the user's own may have been emptied or exchanged.
if [ "$EXTERNAL_ETCD" = true ]; then
	uid=$(kubectl get namespace kube-system -o 'jsonpath={.metadata.uid}')
	if [ "$(cat "$state/etcd-identity" 2>/dev/null)" != "$uid" ]; then
		rm -f "$state/base-config" "$state/proxy-config" "$state/cni-applied"
		echo "$uid" >"$state/etcd-identity"
	fi
fi
if [ "$(cat "$state/base-config" 2>/dev/null)" = "$(cksum </kind/kubeadm.conf)" ]; then exit 0; fi

# kubeadm's usual credential needs a role that the API server may not have made yet.
phase() {
	kubeadm init phase "$@" --config /kind/kubeadm.conf --kubeconfig /etc/kubernetes/super-admin.conf
}

# Once CoreDNS is installed, its Corefile and its replicas are the user's.
coredns() {
	if [ ! -e "$state/base-config" ]; then
		phase addon coredns
	else
		found=$(kubectl -n kube-system get deployment coredns --ignore-not-found -o name)
		[ -z "$found" ] || kubectl -n kube-system set env "$found" "KUBERNETES_SERVICE_PORT=$API_PORT"
	fi
	/kind/localkube/offline-dns.sh
}

# kube-proxy is the user's too, until a setting of its own changes. Its document is the file's last.
proxy=$({ echo "$API_PORT"; tac /kind/kubeadm.conf | sed '/^---$/,$d'; } | cksum)
kube_proxy() {
	if [ "$(cat "$state/proxy-config" 2>/dev/null)" = "$proxy" ]; then return; fi
	phase addon kube-proxy
	# With no request it gets next to no CPU on a busy node. On cgroup v1, runc then fails to start it ("unable to freeze").
	kubectl -n kube-system set resources daemonset/kube-proxy --requests cpu=100m
}

# One kubeadm makes only five requests a second, so several run side by side.
coredns &
jobs=$!
kube_proxy &
jobs="$jobs $!"
phase upload-config kubeadm &
jobs="$jobs $!"
phase bootstrap-token --skip-token-print &
jobs="$jobs $!"
failed=false
for job in $jobs; do wait "$job" || failed=true; done
if $failed; then exit 1; fi

touch "$state/node-pending"
echo "$proxy" >"$state/proxy-config"
cksum </kind/kubeadm.conf >"$state/base-config"
