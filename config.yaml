# Generated from the charm's declarations. Do not edit.
options:
  channel:
    type: string
    default: "1.35/stable"
    description: Snap channel of Kubernetes. A change within a minor version applies at once; one across minor versions waits for the `upgrade` action.
  ignore-missing-cni:
    type: boolean
    default: false
    description: Do not block without a `cni` relation, for a pod network that is installed by other means.
  labels:
    type: string
    default: node-role.kubernetes.io/control-plane=
    description: Labels for each unit's Node, as `key=value` words. A label that leaves the option leaves the Node, and `key-` removes any other.
  sysctl:
    type: string
    default: "{net.ipv4.conf.all.forwarding: 1, net.ipv4.conf.all.rp_filter: 1, net.ipv4.neigh.default.gc_thresh1: 128, net.ipv4.neigh.default.gc_thresh2: 28672, net.ipv4.neigh.default.gc_thresh3: 32768, net.ipv6.neigh.default.gc_thresh1: 128, net.ipv6.neigh.default.gc_thresh2: 28672, net.ipv6.neigh.default.gc_thresh3: 32768, fs.inotify.max_user_instances: 8192, fs.inotify.max_user_watches: 1048576, kernel.panic: 10, kernel.panic_on_oops: 1, vm.overcommit_memory: 1}"
    description: Kernel parameters, as a YAML mapping. A container shares its host's kernel, so there they have to be set on the host.
  extra_sans:
    type: string
    default: ""
    description: More host names and IP addresses for the certificate that API clients see.
  ha-cluster-dns:
    type: string
    default: ""
    description: Host names that a related hacluster points, through MAAS, at a unit that is up. Clients are given the first.
  ha-cluster-vip:
    type: string
    default: ""
    description: Virtual IP addresses that a related hacluster keeps on a unit that is up. Clients are given the first.
  loadbalancer-ips:
    type: string
    default: ""
    description: Addresses or host names of a balancer that Juju does not manage. Clients are given the first, in preference to any other.
  allow-privileged:
    type: string
    default: auto
    description: "Whether pods may run privileged: `true`, `false`, or `auto`, which allows it if the CNI (Calico, Cilium, Kube-OVN) or an NVIDIA runtime needs it."
  default-cni:
    type: string
    default: ""
    description: With several CNI applications related, the one that pods use. Empty picks the alphabetically first.
  dns_domain:
    type: string
    default: cluster.local
    description: The DNS domain under which Services are named.
  image-registry:
    type: string
    default: rocks.canonical.com:443/cdk
    description: The registry, with any path, from which nodes pull the cluster's own images.
  register-with-taints:
    type: string
    default: node-role.kubernetes.io/control-plane:NoSchedule
    description: Taints, as `key[=value]:effect` words, that each unit's Node gets when it first registers.
  service-cidr:
    type: string
    default: "10.152.183.0/24"
    description: The network of Service addresses, or one per IP family with the primary first. It is fixed once the cluster is up.
  token-grace-period:
    type: string
    default: "1h"
    description: "How long a unit's tokens keep working when it cannot be shown to be gone: its relation has ended, or is cross-model. Such as `30m` or `2d`."
