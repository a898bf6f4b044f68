# What a kubelet and a container runtime need when the machine is itself an LXD container.
description: Kubernetes node
config:
  linux.kernel_modules: ip_tables,ip6_tables,ip_vs,ip_vs_rr,ip_vs_sh,ip_vs_wrr,netlink_diag,nf_nat,overlay,rbd
  raw.lxc: |
    lxc.apparmor.profile=unconfined
    lxc.cap.drop=
    lxc.cgroup.devices.allow=a
    lxc.mount.auto=proc:rw sys:rw
  security.nesting: "true"
  security.privileged: "true"
devices:
  kmsg:
    type: unix-char
    source: /dev/kmsg
    path: /dev/kmsg
