#!/bin/sh
# Usage: pinned-node.sh amd64|arm64 CACHE
# Prints the folder in CACHE that holds the Node of pinned-node.sha256, and downloads it first if it is not there.
# This is shell because a charmcraft build instance has no Node to begin with.
set -eu

fail() {
  echo "$1" >&2
  exit 1
}

[ $# -eq 2 ] || fail "Usage: $0 amd64|arm64 CACHE"
case $1 in
  amd64) platform=linux-x64 ;;
  arm64) platform=linux-arm64 ;;
  *) fail "No Node is pinned for $1. Use amd64 or arm64." ;;
esac

sums=$(grep -e "-$platform/" "$(dirname "$0")/pinned-node.sha256")
name=${sums#*  }
name=${name%%/*}
version=${name#node-}
version=${version%-"$platform"}
mkdir -p "$2"
cache=$(CDPATH='' cd "$2" && pwd)

is_pinned() (
  cd "$1"
  if command -v sha256sum >/dev/null; then set -- sha256sum; else set -- shasum -a 256; fi
  echo "$sums" | "$@" -c - >/dev/null 2>&1
)

if [ -e "$cache/$name" ]; then
  is_pinned "$cache" ||
    fail "$cache/$name does not hold the pinned bin/node and LICENSE. Replace it, or remove it to have it downloaded."
else
  url=${NODEJS_ORG_MIRROR:-https://nodejs.org/dist}/$version/$name.tar.gz
  download=$(mktemp -d "$cache/download.XXXXXX")
  trap 'rm -rf "$download"' EXIT
  trap 'exit 1' HUP INT TERM

  echo "Downloading $url" >&2
  curl --fail --silent --show-error --location --connect-timeout 30 --speed-limit 1000 --speed-time 60 \
    --output "$download/node.tar.gz" "$url" ||
    fail "Cannot download Node. To build offline, unpack $name.tar.gz in the project's .cache folder."
  tar -xzf "$download/node.tar.gz" --no-same-owner -C "$download" || fail "$url is not a whole archive."
  is_pinned "$download" || fail "$url does not match the pinned checksums, and was discarded."
  # Another build may have finished the same download meanwhile.
  [ -e "$cache/$name" ] || mv "$download/$name" "$cache/"
fi

echo "$cache/$name"
