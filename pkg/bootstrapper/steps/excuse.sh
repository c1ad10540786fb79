# kubelet runs only if the API server was not paused as well.
[ -e /etc/kubernetes/super-admin.conf ] && systemctl is-active --quiet kubelet || exit 0
kubectl --request-timeout 2s annotate nodes --all --overwrite "localkube.io/resumed=$(date -u +%FT%T.%3NZ)" >/dev/null
