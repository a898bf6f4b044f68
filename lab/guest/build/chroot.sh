#!/bin/sh
# Usage: chroot.sh ROOT FOLDER COMMAND...
# Runs COMMAND in ROOT with FOLDER as /mnt. Start it in new mount and PID namespaces, which take its mounts with them.
set -eu
root=$1 folder=$2
shift 2
umask 022

mount -t proc -o ro proc "$root/proc"
mount -t tmpfs -o mode=755 tmpfs "$root/dev"
cp -a /dev/null /dev/zero /dev/random /dev/urandom "$root/dev/"
ln -s /proc/self/fd "$root/dev/fd"
mount --bind "$folder" "$root/mnt"
exec chroot "$root" /usr/bin/env -i -C /mnt PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C.UTF-8 \
  DEBIAN_FRONTEND=noninteractive "$@"
