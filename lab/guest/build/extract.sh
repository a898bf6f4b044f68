#!/bin/bash
# Usage: extract.sh ROOT DEB...
# Unpacks packages without running their scripts: enough of a system for its own dpkg to take over.
set -euo pipefail
root=$1
shift
umask 022

mkdir -p "$root"/{dev,mnt,proc}
for folder in bin sbin lib lib64; do
  mkdir -p "$root/usr/$folder"
  ln -sfT "usr/$folder" "$root/$folder"
done
for deb in "$@"; do
  dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C "$root"
done
