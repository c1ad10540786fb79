#!/bin/bash
# Starts the control plane one part at a time, on every boot. A part that starts
# before what it needs backs off for seconds, so waiting is also the quickest way up.
set -Eeuo pipefail
. /kind/localkube/common.sh
cd /etc/kubernetes

# `localkube start` listens on the pipe, unless the node was started some other way.
tell() {
	if [[ -p /run/localkube/reached ]]; then
		echo "$1" >/run/localkube/reached
		rm /run/localkube/reached
	fi
}
trap 'tell failed' ERR

release() {
	for part; do
		if [[ -e held/$part.yaml ]]; then mv "held/$part.yaml" manifests/; fi
	done
}

# finish runs work that was left for this point of a boot. Cut short, it is run again on the next.
finish() {
	if [[ -e $state/$1 ]]; then
		sh -euc '. /kind/localkube/common.sh; . "$state/$0"' "$1"
		rm "$state/$1"
	fi
}

# Opening the port costs no process, so curl runs only once there is a server to ask.
await() {
	local host=$1 port=$2 path=$3 began=$SECONDS
	shift 3
	until { : <>"/dev/tcp/$host/$port"; } 2>/dev/null &&
		curl --silent --fail --max-time 20 --output /dev/null "$@" "https://$host:$port$path"; do
		# On a slow machine the asking would take the CPU that the server needs.
		if ((SECONDS - began < 20)); then sleep 0.1; else sleep 2; fi
	done
}

mkdir -p held
for part in etcd kube-apiserver kube-controller-manager kube-scheduler; do
	if [[ -e manifests/$part.yaml ]]; then mv "manifests/$part.yaml" held/; fi
done

# With volumes from an earlier boot, kubelet asks for its Node before each round of mounts. Left
# waiting at the gate, it would start each static pod 20 s late, so it is refused until both run.
restarted=$(compgen -G '/var/lib/kubelet/pods/*/volumes/*/*' || true)
[[ $restarted ]] || systemctl start localkube-gate.socket

release etcd
touch /run/localkube/kubelet-may-start
systemctl start --no-block containerd kubelet
if [[ $EXTERNAL_ETCD == false ]]; then
	echo "waiting for etcd"
	await 127.0.0.1 2379 /health --cacert pki/etcd/ca.crt \
		--cert pki/etcd/healthcheck-client.crt --key pki/etcd/healthcheck-client.key
fi

finish before-apiserver
echo "waiting for the API server"
release kube-apiserver
if [[ $restarted ]]; then
	until pgrep -x kube-apiserver >/dev/null; do sleep 0.1; done
	systemctl start localkube-gate.socket
fi
await "$CONTROL_PLANE_IP" "$API_PORT" /readyz --cacert pki/ca.crt \
	--cert pki/apiserver-kubelet-client.crt --key pki/apiserver-kubelet-client.key

echo "applying base resources"
/kind/localkube/base.sh
/kind/localkube/offline-dns.sh
finish before-release
tell hold
while [[ -e /run/localkube/hold ]]; do sleep 0.02; done

# When this unit ends, localkube-gate lets kubelet's connection through.
release kube-controller-manager kube-scheduler
