# Nodes reach other networks only if the host forwards their packets and the answers. Where
# ip_forward is on, that is someone else's choice, and nothing here changes it. Elsewhere each
# device is switched on, behind a guard that drops all but the clusters' traffic. ip_forward itself
# stays 0: Docker locks the host down only if it finds it so, and a 1 tells us that another wants it.
devices=/proc/sys/net/ipv4/conf switch=forwarding main_switch=/proc/sys/net/ipv4/ip_forward
# A bridge's alias marks it as ours, and tells whether its cluster is --offline.
online_alias=localkube-online offline_alias=localkube-offline
# found_forwarding has a line for each device, as it was. Like the settings, it ends with a reboot.
found_forwarding=$runc_root/../forwarding
# ipv6_marks has a file for each bridge whose cluster has IPv6. With none, nothing of IPv6 is touched.
ipv6_marks=${runc_root%/*}

has_ipv6_marks() {
	set -- "$ipv6_marks"/*.ipv6
	[ -e "$1" ]
}

# use_ipv6 turns the functions here, the guard and the rules to IPv6. There the setting "forwarding" makes a router,
# which drops the routes that it has from advertisements. force_forwarding, of Linux 6.17, only forwards.
use_ipv6() {
	family=ip6 devices=/proc/sys/net/ipv6/conf switch=force_forwarding main_switch=/proc/sys/net/ipv6/conf/all/forwarding
	found_forwarding=$found_forwarding-ipv6 guard_pipe=$guard_pipe-ipv6
}

# list_bridges counts as offline, in IPv6, the bridge of a cluster that lacks it. With only such bridges it lists none.
list_bridges() {
	online_bridges=$(bridges "alias $online_alias") offline_bridges=$(bridges "alias $offline_alias")
	[ "$family" = ip6 ] || return 0
	with_ipv6=$(marked "$online_bridges")
	if [ -z "$with_ipv6$(marked "$offline_bridges")" ]; then
		online_bridges='' offline_bridges=''
	else
		for bridge_name in $online_bridges; do
			[ -e "$ipv6_marks/$bridge_name.ipv6" ] || offline_bridges="$offline_bridges $bridge_name"
		done
		online_bridges=$with_ipv6
	fi
}

marked() {
	for bridge_name in $1; do
		if [ -e "$ipv6_marks/$bridge_name.ipv6" ]; then echo "$bridge_name"; fi
	done
}

# settle_forwarding suits the host to the bridges that exist, from any state. It needs lock_network.
# It sets unguarded if a cluster needs forwarding, and must do without.
settle_forwarding() {
	unguarded=false
	list_bridges
	if [ "$(cat "$main_switch")" != 0 ]; then
		# In IPv4 it has set every device. In IPv6 ours are settings of their own, to be put back.
		if [ "$family" = ip ]; then rm -f "$found_forwarding"; fi
	elif [ -n "$online_bridges" ]; then
		if [ -e "$devices/default/$switch" ] && record_forwarding && set_guard "$(guard_chains "$(no_routing_rules)")"; then
			for device in $(forwarding_devices); do set_forwarding "$device" 1; done
			return
		fi
		unguarded=true
	fi
	restore_forwarding
	if [ -z "$online_bridges$offline_bridges" ]; then
		drop_guard
	elif [ "$unguarded" = false ]; then
		# Here the host forwards nothing because of us, so one that cannot have a guard may go on.
		set_guard "$(guard_chains "")" 2>/dev/null || true
	fi
}

# bridges names those whose description holds this text.
bridges() {
	ip -o link show type bridge | sed -n "/$1/s/^[0-9]*: \([^:]*\):.*/\1/p"
}

# forwarding_devices starts with the setting that later devices take, such as a VPN's.
forwarding_devices() {
	echo default
	find "$devices" -mindepth 1 -maxdepth 1 | sed 's|.*/||' | sort | grep -vxE 'all|default|lo' || true
}

# A device may vanish at any moment. Its settings go first, and their folder a moment later.
set_forwarding() {
	if echo "$2" 2>/dev/null >"$devices/$1/$switch" || [ ! -e "$devices/$1/$switch" ]; then return 0; fi
	echo "cannot write $devices/$1/$switch" >&2
	return 1
}

# record_forwarding keeps its record while any device may be on because of us: default goes on first and off last.
record_forwarding() {
	if [ -e "$found_forwarding" ] && [ "$(cat "$devices/default/$switch")" != 0 ]; then return; fi
	(cd "$devices" && { grep -s '' ./*/"$switch" || true; }) >"$found_forwarding.new" &&
		mv "$found_forwarding.new" "$found_forwarding"
}

# forwarded_before also answers for a device that came later, as it would have been without us.
forwarded_before() {
	grep -qxF "./$1/$switch:1" "$found_forwarding" ||
		{ grep -qxF "./default/$switch:1" "$found_forwarding" && ! grep -qF "./$1/" "$found_forwarding"; }
}

restore_forwarding() {
	[ -e "$found_forwarding" ] || return 0
	for device in $(forwarding_devices | sed 1d) default; do
		forwarded_before "$device" || set_forwarding "$device" 0
	done
	rm "$found_forwarding"
}

# guard_chains only drops: what it accepts is still for iptables to judge. It comes after iptables, so that a refusal there is sent.
guard_chains() {
	asked_for() { echo "$1 ct state established,related accept; $1 ct status dnat accept; $1 drop;"; }
	echo "chain input { type filter hook input priority 10;"
	if [ "$family" = ip ]; then
		for bridge_name in $online_bridges $offline_bridges; do asked_for "iifname \"$bridge_name\" ip daddr 127.0.0.0/8"; done
	fi
	echo "}; chain forward { type filter hook forward priority 10;"
	for bridge_name in $online_bridges $offline_bridges; do
		echo "iifname \"$bridge_name\" oifname \"$bridge_name\" accept;"
		asked_for "oifname \"$bridge_name\""
	done
	for bridge_name in $online_bridges; do echo "iifname \"$bridge_name\" accept;"; done
	for bridge_name in $offline_bridges; do echo "iifname \"$bridge_name\" drop;"; done
	echo "$1 };"
}

# no_routing_rules names devices by index, because nft cannot quote every name.
no_routing_rules() {
	index_of() { ip -o link show dev "$1" 2>/dev/null | cut -d : -f 1; }
	for device in $(forwarding_devices | sed 1d); do
		if forwarded_before "$device"; then index_of "$device" | sed 's/.*/iif & accept;/'; fi
	done
	# With br_netfilter, frames that only cross a bridge meet these rules too.
	if grep -qsx 1 "/proc/sys/net/bridge/bridge-nf-call-${family}tables"; then
		ip -o link show type bridge | sed 's/^\([0-9]*\):.*/iif \1 oif \1 accept;/'
	fi
	# An engine that comes later turns on ip_forward and guards its own bridges, and nothing that it
	# accepts would get past a drop here. The docker driver's bridges are named as ours are.
	echo 'iifname "lk*" accept; oifname "lk*" accept;'
	for engine in docker br- podman cni virbr lxdbr incusbr; do
		forwarding_devices | grep -q "^$engine" || echo "iifname \"$engine*\" accept; oifname \"$engine*\" accept;"
	done
	echo "drop;"
}
