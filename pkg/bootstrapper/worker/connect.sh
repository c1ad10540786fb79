# Leaves kubelet running with the credentials just written. Given a digest, kubeadm joins the node first.
fingerprint=$1 digest=$2 joined=$3 discovery=$4
trap 'rm -f "$discovery" /etc/kubernetes/bootstrap-kubelet.conf' EXIT

if [ ! -e /kind/localkube/attended ]; then
	systemctl stop localkube-order kubelet
	# It may be waiting out a back-off, or trust an old CA. Its rules stay in force until kubelet brings it back.
	pkill --exact --ns 1 --nslist net kube-proxy || true
fi
touch /run/localkube/kubelet-may-start
if [ -z "$digest" ]; then
	systemctl start kubelet
else
	rm -f "$joined"
	# The preflight checks would pull images, and judge a host that is not the node's to change.
	kubeadm join --config /kind/kubeadm.conf --skip-phases preflight >/dev/null
	echo "$digest" >"$joined"
fi
rm -f /kind/localkube/attended
echo "$fingerprint" >"$state/running-config"
