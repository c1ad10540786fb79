# Read by the scripts that talk to the control plane.
. /kind/localkube/node.env
state=/var/lib/localkube
turns=/run/localkube/turns
# kubeadm would copy these into the control plane's pods.
unset HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy

kubectl() {
	command kubectl --kubeconfig /etc/kubernetes/super-admin.conf --cache-dir /run/localkube/kubectl "$@"
}
