#!/bin/sh
# Offline, has CoreDNS answer at once that no outside name exists; online, takes that back.
# Firewall rules cannot do it: CoreDNS retries an upstream that refuses, for seconds.
set -eu
. /kind/localkube/common.sh
edited=$state/offline-dns
if [ "$OFFLINE" != true ] && [ ! -e "$edited" ]; then exit 0; fi
if [ -e /run/localkube/offline-dns ]; then exit 0; fi
touch "$edited"

# The rest of the Corefile is the user's, and stays as it is.
config=$(kubectl -n kube-system get configmap coredns --ignore-not-found -o json)
patch=$(printf %s "$config" | jq -c --argjson offline "$OFFLINE" '
	def replace(old; new): split(old) | join(new);
	"forward . /etc/resolv.conf" as $upstream
	| "forward . 127.0.0.1:5300" as $nowhere
	| "\n# localkube --offline\n.:5300 {\n    bind 127.0.0.1\n    template ANY ANY {\n       rcode NXDOMAIN\n    }\n}\n" as $server
	| (.data.Corefile // empty) as $old
	| $old | replace($server; "") | replace($nowhere; $upstream)
	| if $offline then replace($upstream; $nowhere) + $server else . end
	| select(. != $old) | {data: {Corefile: .}}')
if [ -n "$patch" ]; then
	kubectl -n kube-system patch configmap coredns --type merge --patch "$patch"
fi
if [ "$OFFLINE" != true ]; then rm "$edited"; fi
touch /run/localkube/offline-dns
