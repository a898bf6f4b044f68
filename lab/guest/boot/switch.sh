#!/bin/bash
# Usage, in a new network namespace: switch.sh ROOT ADDRESS/PREFIX...
# Makes the bridge, prints "ready", and holds the namespace. ROOT supplies `ip`, which the host may lack.
set -euo pipefail
root=$1
shift
ip() { chroot "$root" /bin/ip "$@"; }

ip link set lo up
# A bridge with no address of its own borrows one from a port, and changes it as machines come and go.
ip link add br0 address 02:77:00:00:00:01 type bridge mcast_snooping 0
echo 0 >/proc/sys/net/ipv6/conf/br0/accept_dad
for address in "$@"; do ip address add "$address" dev br0; done
ip link set br0 up

cd /proc/sys/net
for setting in bridge/bridge-nf-call-ip{,6}tables; do
  if [[ -e $setting ]]; then echo 0 >"$setting"; fi
done
# A router with nowhere to go answers "unreachable" at once, where a plain host would leave the sender to time out.
echo 1 >ipv4/ip_forward
echo 1 >ipv6/conf/all/forwarding
cd /

echo ready
exec sleep infinity >/dev/null
