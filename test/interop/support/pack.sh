#!/bin/sh
# Usage: pack.sh PROJECT
# Runs in a lab machine, from a folder that also holds site-packages. -S leaves the machine's own packages out, since
# they clash with charmcraft's.
set -eu
export PYTHONPATH="$PWD/site-packages" HOME=/root
cd "$1"
exec python3 -S -m charmcraft pack --destructive-mode --platform ubuntu@24.04:amd64
