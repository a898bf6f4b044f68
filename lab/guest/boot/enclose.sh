#!/bin/bash
# Usage: enclose.sh COMMAND...
# Runs COMMAND in a machine's mount, host name, IPC and process namespaces.
#
# snapd keeps each snap's mount namespace, which Linux allows only from one with a lower number. Linux 6.18 gives each
# processor a range of numbers of its own, so the machine's is made on the processor whose range is lowest.
set -euo pipefail

is_before() { taskset --cpu-list "$1" unshare --mount taskset --cpu-list "$2" unshare --mount="$0" true 2>/dev/null; }

allowed=$(awk '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)
lowest=${allowed%%[-,]*}
for range in ${allowed//,/ }; do
  for cpu in $(seq "${range%-*}" "${range#*-}"); do
    is_before "$lowest" "$cpu" || lowest=$cpu
  done
done
exec taskset --cpu-list "$lowest" unshare --mount --uts --ipc --pid --fork taskset --cpu-list "$allowed" "$@"
