#!/bin/bash
# Runs as PID 1 of a machine's new namespaces: mounts its file systems and becomes systemd.
# CGROUPS has a line of "type, mount point, options" per hierarchy, BINDS one of "ro or rw, source, target"; tabs separate.
set -euo pipefail
root=$MACHINE/root

# Cutting a machine's power loses nothing that is in the host's page cache, so it can skip every sync (Linux 5.10 on).
overlay=lowerdir=$LAYERS,upperdir=$MACHINE/upper,workdir=$MACHINE/work,index=off,metacopy=off
rm -rf "$MACHINE/work/work"
mount -t overlay -o "$overlay,volatile" overlay "$root" 2>/dev/null || mount -t overlay -o "$overlay" overlay "$root"

mount -t proc proc "$root/proc"
echo "$MACHINE_HOSTNAME" >"$root/proc/sys/kernel/hostname"
# Of the kernel's settings, only the network's are the machine's own.
for path in sys sysrq-trigger irq bus fs acpi; do
  if [[ -e $root/proc/$path ]]; then mount --bind -o ro "$root/proc/$path" "$root/proc/$path"; fi
done
mount --bind "$root/proc/sys/net" "$root/proc/sys/net"
mount -o remount,bind,rw "$root/proc/sys/net"

mount -t sysfs -o ro sysfs "$root/sys"
if [[ $CGROUPS == *$'\t/sys/fs/cgroup/'* ]]; then mount -t tmpfs -o mode=755 tmpfs "$root/sys/fs/cgroup"; fi
while IFS=$'\t' read -r type path options; do
  mkdir -p "$root$path"
  mount -t "$type" -o "$options" "$type" "$root$path"
done <<<"$CGROUPS"

mount -t tmpfs -o mode=755 tmpfs "$root/dev"
cp -a /dev/{null,zero,full,random,urandom,tty,fuse} "$root/dev/"
mkdir "$root"/dev/{pts,shm}
mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts "$root/dev/pts"
ln -s pts/ptmx "$root/dev/ptmx"
# kubelet must be able to open the kernel's log, which is the host's.
ln -s null "$root/dev/kmsg"
mount -t tmpfs tmpfs "$root/dev/shm"
mount -t tmpfs -o mode=755 tmpfs "$root/run"
# Each boot has an id of its own, by which Kubernetes tells that a node has rebooted.
cat /proc/sys/kernel/random/uuid >"$root/dev/.boot-id"
mount --bind -o ro "$root/dev/.boot-id" "$root/proc/sys/kernel/random/boot_id"

while IFS=$'\t' read -r access source target; do
  # Resolved inside, since an absolute link would otherwise lead back to the host.
  target=$root$(chroot "$root" /usr/bin/realpath --canonicalize-missing "$target")
  mkdir -p "$target"
  mount --bind -o "$access" "$source" "$target"
done <<<"$BINDS"

cd "$root"
pivot_root . .
hash -r
umount --lazy .
cd /
mount --make-rshared /
exec env -i container=lab /usr/bin/setpriv --bounding-set "$CAPABILITIES" /lib/systemd/systemd
