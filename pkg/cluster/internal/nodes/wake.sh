#!/bin/bash
# Has the controller manager wake last from a node-wide pause. The first argument names
# one of the functions, and the second is the controller manager's container.
. @Common@
export CONTAINERD_NAMESPACE=k8s.io CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1

# hold starts a unit with the three parts below. systemd runs the last however the others end, so no freeze is left without its thaw.
hold() {
	set -e
	id=$(crictl ps --quiet --name '^kube-controller-manager$' --label io.kubernetes.pod.namespace=kube-system | head -n 1)
	# One that an earlier pause froze stays so until `unpause`.
	if [[ -z $id ]] || ! ctr tasks list | grep -q "^$id .*RUNNING"; then return 0; fi
	systemd-run --quiet --collect --unit localkube-wake --property "ExecStartPre=/bin/bash $0 freeze $id" \
		--property "ExecStopPost=/bin/bash $0 thaw $id" /bin/bash "$0" await_node
}

freeze() { exec ctr tasks pause "$1"; }

# await_node is frozen with the node, and knows of that by the clock's jump. It forks nothing, which could stall the freeze.
await_node() {
	exec {never}<> <(:)
	for _ in {1..50}; do
		before=$SECONDS
		read -rt 0.1 -u "$never"
		if ((SECONDS - before > 2)); then
			# Other nodes may be thawed a moment later.
			sleep 1
			break
		fi
	done
	return 0
}

thaw() {
	ctr tasks list | grep -q "^$1 .*PAUSED" || return 0
	excuse
	ctr tasks resume "$1" || true
}

excuse() {
	# kubelet runs only if the API server was not paused as well.
	if [[ ! -e @SuperKubeconfig@ ]] || ! systemctl is-active --quiet kubelet; then return 0; fi
	kubectl --request-timeout 2s annotate nodes --all --overwrite "localkube.io/resumed=$(date -u +%FT%T.%3NZ)" >/dev/null
}

"$@"
