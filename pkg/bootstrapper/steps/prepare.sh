# The arguments are the certificates and keys to make anew.
cd /etc/kubernetes
# On a full disk no container starts, and the wait would run to its deadline. etcd alone sets 128 MiB aside.
free=$(df --output=avail --block-size=1M /var | tail -n 1 | tr -d ' ')
if [ "$free" -lt 200 ]; then
	echo "no space left on device: the node's /var has $free MiB free, and Kubernetes needs 200 to start" >&2
	exit 1
fi
rm -f "$@" admin.conf super-admin.conf controller-manager.conf scheduler.conf kubelet.conf \
	/var/lib/kubelet/pki/kubelet-client-*.pem

skip=preflight,wait-control-plane,upload-config,upload-certs,mark-control-plane,bootstrap-token
skip=$skip,kubelet-finalize,addon,show-join-command
# With no systemctl on its PATH, kubeadm leaves the start of kubelet to us.
if ! said=$(PATH=/nonexistent /usr/bin/kubeadm init --config /kind/kubeadm.conf --skip-phases "$skip" 2>&1 >/dev/null); then
	echo "$said" >&2
	exit 1
fi
# kubeadm only warns of a field that it does not know, and goes on without it.
if echo "$said" | grep 'unknown field' >&2; then exit 1; fi

# See localkube-gate.socket.
sed -i 's#^\( *server:\) .*#\1 https://127.0.0.1:10260#' kubelet.conf
