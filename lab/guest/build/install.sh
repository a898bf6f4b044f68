#!/bin/bash
# Usage, inside the extracted system with the apt repository as /mnt: install.sh "ESSENTIAL DEBS" "PACKAGES"
# Turns it into the disk that every machine starts from.
set -euo pipefail
read -ra essential <<<"$1"
read -ra packages <<<"$2"

printf '%s\n' force-unsafe-io 'path-exclude=/usr/share/doc/*' 'path-exclude=/usr/share/locale/*' \
  >/etc/dpkg/dpkg.cfg.d/lab
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d

# Other packages' scripts assume awk and the standard users without depending on them.
ln -s mawk /usr/bin/awk
dpkg --install --force-depends base-passwd_*.deb
rm /usr/bin/awk
dpkg --install --force-depends mawk_*.deb
dpkg --install --force-depends "${essential[@]}"

mkdir -p /opt/lab/apt
mount --bind /mnt /opt/lab/apt
echo 'deb [trusted=yes] file:/opt/lab/apt ./' >/etc/apt/sources.list
echo 'Acquire::Languages "none";' >/etc/apt/apt.conf.d/lab
apt-get update
apt-get install --yes --no-install-recommends "${packages[@]}"
rm /usr/sbin/policy-rc.d

useradd --create-home --uid 1000 --shell /bin/bash --groups adm,sudo ubuntu
echo 'ubuntu ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/ubuntu
mkdir -p /snap/bin
: >/etc/fstab
: >/etc/resolv.conf
rm -f /var/lib/dbus/machine-id

# These act on the kernel or its devices, which belong to the host, or wake up to no purpose.
systemctl mask \
  systemd-{sysctl,binfmt,modules-load,random-seed,pstore,remount-fs,logind,udevd,udev-trigger}.service \
  systemd-{journald-audit,udevd-control,udevd-kernel}.socket proc-sys-fs-binfmt_misc.{mount,automount} \
  sys-kernel-{debug,tracing,config}.mount sys-fs-fuse-connections.mount dev-hugepages.mount \
  {apparmor,snapd.apparmor,console-getty}.service getty.target \
  {apt-daily,apt-daily-upgrade,dpkg-db-backup,fstrim,e2scrub_all}.timer e2scrub_reap.service

# These look for disks, consoles and kernel arguments, which a machine lacks, at every reload of systemd.
mkdir -p /etc/systemd/system-generators
for name in cryptsetup debug getty gpt-auto hibernate-resume integritysetup run system-update veritysetup; do
  ln -s /dev/null "/etc/systemd/system-generators/systemd-$name-generator"
done
