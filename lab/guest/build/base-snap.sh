#!/bin/bash
# Usage, inside the system: base-snap.sh TREE BUSYBOX
# Fills TREE with the root file system that strict snaps run on: bash, busybox, the C library and snapd's mount points.
set -euo pipefail
tree=$1 busybox=$2

mkdir -p "$tree"/{bin,dev,etc,home,lib/{modules,firmware},media,mnt,proc,root,run,snap,sys,tmp}
mkdir -p "$tree"/usr/{bin,lib/snapd,src} "$tree"/var/{lib/snapd,log,snap,tmp}
dpkg --listfiles libc6 libgcc-s1 libtinfo6 | grep '^/lib.*\.so' | xargs cp --no-dereference --parents -t "$tree"
cp /bin/bash "$busybox" "$tree/bin/"
for applet in sh cat mv; do ln -s busybox "$tree/bin/$applet"; done
ln -s ../lib/snapd/snapctl "$tree/usr/bin/snapctl"
