# $1 is the record of the configuration that the node runs.
rm -f "$1"
systemctl stop localkube-order
systemctl stop kubelet
await_runc
