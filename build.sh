#!/bin/sh
# Packs the charms into dist/. See ./build.sh --help and docs/reference/packaging.md.
set -eu

fail() {
  echo "build.sh: $1" >&2
  exit 1
}

command -v node >/dev/null || fail "Node 20.19 or newer is needed, and there is no node on PATH."
version=$(node --version)
case $version in
  v?.* | v1?.* | v20.?.* | v20.1[0-8].*) fail "Node 20.19 or newer is needed, and $(command -v node) is $version." ;;
esac

root=$(CDPATH='' cd "$(dirname "$0")" && pwd)
if ! node "$root/src/pack/is-installed.mjs" "$root"; then
  command -v npm >/dev/null || fail "The dependencies need installing, and there is no npm on PATH."
  (cd "$root" && npm ci --include=dev --ignore-scripts --no-audit --no-fund >&2)
fi

exec "$root/node_modules/.bin/tsx" "$root/src/pack/cli.ts" build "$@"
