# Leaves the rest of the boot to order.sh.
rm -f /kind/localkube/attended
systemctl start --no-block localkube-order
echo "$1" >"$state/running-config"
