if ! cmp -s "$state/cni.yaml" "$state/cni-applied"; then
	kubectl apply --server-side --force-conflicts -f "$state/cni.yaml" >/dev/null
fi
mv "$state/cni.yaml" "$state/cni-applied"
