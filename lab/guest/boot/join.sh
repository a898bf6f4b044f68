#!/bin/sh
# Usage: join.sh CGROUP... -- COMMAND...
# Runs COMMAND in the given cgroup folders, so that it is the lab's from its first instruction.
set -eu
while [ "$1" != -- ]; do
  echo 0 >"$1/cgroup.procs"
  shift
done
shift
umask 022
exec "$@"
