#!/bin/sh
# Usage: as-owner.sh COMMAND...
# Runs COMMAND in the project's folder as the user who owns it, so that root leaves no files there.
set -eu
cd "${0%/*}/../.."
user=$(stat -c %u .)
[ "$user" != "$(id -u)" ] || exec "$@"

home=$(getent passwd "$user" | cut -d: -f6)
groups=--init-groups
[ -n "$home" ] || groups=--clear-groups
[ -d "$home" ] || home=$PWD/.cache/home
exec setpriv --reuid "$user" --regid "$(stat -c %g .)" "$groups" env HOME="$home" "$@"
