#!/bin/sh
# Starts the kubelet of a worker that came up by itself, once there is an API server for it.
# Started sooner, kubelet would back off for up to half a minute.
set -eu
. /kind/localkube/common.sh
[ -e /etc/kubernetes/pki/kubelet-joined ] || exit 0
cd /etc/kubernetes/pki

echo "waiting for the API server"
until curl --silent --fail --connect-timeout 2 --max-time 20 --output /dev/null --cacert ca.crt \
	--cert kubelet-client.crt --key kubelet-client.key "https://$CONTROL_PLANE_NAME:$API_PORT/readyz"; do
	sleep 1
done
touch /run/localkube/kubelet-may-start
systemctl start --no-block containerd kubelet
