fingerprint=$1
rm -f /run/localkube/hold

# These phases need the Node object, which kubelet makes only now.
if [ -e "$state/node-pending" ]; then
	/kind/localkube/turn.sh kubelet
	persist kubeadm init phase mark-control-plane --config /kind/kubeadm.conf >/dev/null
	persist kubeadm init phase upload-config kubelet --config /kind/kubeadm.conf >/dev/null
	# This release's kubelet shows a static pod that predates the Node only at its next sync, up to 90 s later.
	if grep -q '^v1\.31\.' /kind/version; then
		await_runc
		systemctl restart kubelet
	fi
	rm "$state/node-pending"
fi

# After a kill, the old address stays an endpoint of the kubernetes Service until its lease runs out.
if [ -e "$state/address" ] && [ "$(cat "$state/address")" != "$CONTROL_PLANE_IP" ]; then
	until [ "$(kubectl get endpointslice kubernetes -o 'jsonpath={.endpoints[*].addresses[*]}')" = "$CONTROL_PLANE_IP" ]; do
		sleep 0.5
	done
fi
echo "$CONTROL_PLANE_IP" >"$state/address"
echo "$fingerprint" >"$state/running-config"
