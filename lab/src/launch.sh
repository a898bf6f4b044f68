#!/bin/sh
# Usage: launch.sh labctl|juju ARGUMENT...
# Checks what must be there before any JavaScript can run.
set -eu

fail() {
  echo "ERROR $1" >&2
  exit 1
}

[ "$(id -u)" = 0 ] || fail "The lab needs root: run it with sudo."
cure="If sudo hides yours, run: sudo env \"PATH=\$PATH\" lab/$1 ..."
command -v node >/dev/null || fail "The lab needs Node 20.19 or newer, and root has no node on PATH. $cure"
version=$(node --version)
case $version in
  v?.* | v1?.* | v20.?.* | v20.1[0-8].*) fail "The lab needs Node 20.19 or newer, and root's is $version. $cure" ;;
esac

exec node -- "${0%/*}/launch.mjs" "$@"
