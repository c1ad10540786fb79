# order.sh stops at the hold, and says through this pipe how far it came.
touch /run/localkube/hold
mkfifo /run/localkube/reached
rm -f /kind/localkube/attended
systemctl start --no-block localkube-order
if [ "$(cat /run/localkube/reached)" != hold ]; then
	journalctl --sync
	journalctl --boot --unit localkube-order --lines 15 --output cat >&2
	exit 1
fi
