#!/bin/bash
# Usage, in a new network namespace: plug.sh COMMAND...
# Cables the namespace to the switch as eth0, then runs COMMAND. ADDRESSES and GATEWAYS are lists of words.
set -euo pipefail
ip() { chroot "$SYSTEM" /bin/ip "$@"; }

ip link add eth0 address "$MAC" type veth peer name "$PORT" netns "$SWITCH_PID"
nsenter --target "$SWITCH_PID" --net chroot "$SYSTEM" /bin/ip link set "$PORT" master br0 up
echo 0 >/proc/sys/net/ipv6/conf/eth0/accept_dad
ip link set lo up
ip link set eth0 up
for address in $ADDRESSES; do ip address add "$address" dev eth0; done
for gateway in $GATEWAYS; do ip route add default via "$gateway" dev eth0; done
exec "$@"
