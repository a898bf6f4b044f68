# Generated from the charm's declarations. Do not edit.
options:
  channel:
    type: string
    default: "1.35/stable"
    description: Snap channel of Kubernetes. A change within a minor version rolls out by itself, and is reverted where it fails; one across minor versions waits for `upgrade-cluster`, or for each unit's `upgrade`.
  drain-timeout:
    type: string
    default: "2m"
    description: How long the Node of a unit that is being removed may take to drain, up to `1h`. It is then deleted, whatever disruption budgets say. `0` skips the drain. A worker gets the shorter of its own and the control plane's. It also limits the drain before a change to the kubelet's CPU or memory manager. `upgrade-cluster` and `reboot-nodes` wait this long in one hook, and then try again in each `update-status`.
  extra-files:
    type: string
    default: ""
    description: Files that flags and configuration need, as a YAML mapping from names to their text. Every unit has them in /root/cdk/files, for root alone. A daemon that names one restarts, in turn, when it changes.
  ignore-missing-cni:
    type: boolean
    default: false
    description: Do not block without a `cni` relation, for a pod network that is installed by other means. The unit waits until that makes its Node Ready.
  kubelet-extra-args:
    type: string
    default: ""
    description: More flags for the kubelet, as `name=value` or `--name value`; a bare name means true. They win over the charm's own, except that feature gates and admission plugins are added, and one that the charm cannot follow is refused. Double quotes hold spaces together, and nothing is expanded.
  kubelet-extra-config:
    type: string
    default: "{}"
    description: "A YAML mapping to lay over the kubelet's configuration file, such as `{maxPods: 200}`. Mappings are merged at every depth, and anything else is replaced."
  labels:
    type: string
    default: node-role.kubernetes.io/control-plane=
    description: Labels for each unit's Node, as `key=value` words. A label that leaves the option leaves the Node, and `key-` removes any other. For those that Kubernetes reserves, a worker needs the control plane's reserved-labels.
  proxy-extra-args:
    type: string
    default: ""
    description: More flags for kube-proxy, as `name=value` or `--name value`; a bare name means true. They win over the charm's own, except that feature gates and admission plugins are added, and one that the charm cannot follow is refused. Double quotes hold spaces together, and nothing is expanded.
  proxy-extra-config:
    type: string
    default: "{}"
    description: "A YAML mapping to lay over kube-proxy's configuration file, such as `{mode: ipvs}`. Mappings are merged at every depth, and anything else is replaced."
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
  admission-config:
    type: string
    default: ""
    description: "The text, not the path, of an AdmissionConfiguration in YAML: settings of admission plugins, such as Pod Security's defaults. It may name files of extra-files."
  authentication-config:
    type: string
    default: ""
    description: "The text, not the path, of an AuthenticationConfiguration in YAML: the OIDC issuers whose tokens sign in, each with its CA. The cluster's own tokens go on working. It may name files of extra-files."
  authorization-config:
    type: string
    default: ""
    description: "The text, not the path, of an AuthorizationConfiguration in YAML: the authorizers, in place of authorization-mode. Node and RBAC have to be among them. It may name files of extra-files."
  audit-policy:
    type: string
    default: |
      apiVersion: audit.k8s.io/v1
      kind: Policy
      omitStages: [RequestReceived]
      rules:
        # The cluster's own routine reads.
        - {level: None, users: ["system:apiserver"], verbs: [get, list, watch]}
        - {level: None, users: ["system:kube-proxy"], verbs: [watch], resources: [{resources: [endpoints, services]}]}
        - {level: None, userGroups: ["juju:node-proxiers"], verbs: [watch], resources: [{resources: [endpoints, services]}]}
        - {level: None, userGroups: ["system:nodes"], verbs: [get], resources: [{resources: [nodes]}]}
        - {level: None, users: ["system:unsecured"], namespaces: [kube-system], verbs: [get], resources: [{resources: [endpoints]}]}
        # These bodies hold credentials.
        - level: Metadata
          resources:
            - {resources: [secrets, serviceaccounts/token]}
            - {group: authentication.k8s.io, resources: [tokenreviews]}
        - level: Request
    description: Which requests go into /root/cdk/audit/audit.log, as an audit Policy in YAML. Empty records none. The default leaves out the bodies that hold credentials.
  audit-webhook-config:
    type: string
    default: ""
    description: A kubeconfig that names a service to which audit events are sent as well.
  authn-webhook-ca:
    type: string
    default: ""
    description: PEM certificates to trust for authn-webhook-endpoint, besides the machine's and the cluster's. The service's own certificate may be given, and is then accepted under any name.
  authn-webhook-endpoint:
    type: string
    default: ""
    description: The URL of a service that is sent a TokenReview for each bearer token that the cluster does not know.
  admin-applications:
    type: string
    default: ""
    description: The applications, separated by commas, that get admin rights on `kube-control` and `tokens`, and any user and group that they ask for. Cloud provider and storage charms need that, and so do workers with Cilium, Kube-OVN, Canal or `ingress=true`. Taking a name out takes the rights away.
  authorization-mode:
    type: string
    default: Node,RBAC
    description: The authorizers that the API server asks in turn, out of Node, RBAC, Webhook, ABAC, AlwaysAllow, AlwaysDeny.
  authorization-webhook-config-file:
    type: string
    default: ""
    description: The text, not the path, of a kubeconfig that names the service behind the Webhook authorizer.
  trust-shared-client-certificate:
    type: boolean
    default: false
    description: Let the certificate named `client`, which the CA hands to every related Python charm, act as a front proxy. Whoever holds it can then speak for any user.
  default-storage:
    type: string
    default: auto
    description: The StorageClass to mark as the only default, once it exists. `auto` marks `ceph-xfs` if no other is marked. Empty leaves the classes alone.
  dns-provider:
    type: string
    default: auto
    description: "The cluster DNS to deploy: `core-dns`, `auto` (the same) or `none`. A dns-provider relation decides what pods use, not what is deployed."
  enable-dashboard-addons:
    type: boolean
    default: true
    description: Whether to deploy the Kubernetes Dashboard. Switching it off deletes namespace kubernetes-dashboard.
  enable-metrics:
    type: boolean
    default: true
    description: Whether to deploy metrics-server and kube-state-metrics.
  enable-nvidia-plugin:
    type: string
    default: "false"
    description: "Retired: any value but `false` blocks the unit. Deploy the nvidia-gpu-operator charm instead."
  ignore-kube-system-pods:
    type: string
    default: ""
    description: Prefixes, as words, of the names of kube-system pods that the status should not wait for.
  gateway-api-source:
    type: string
    default: https://raw.githubusercontent.com/kubernetes-sigs/gateway-api/v1.5.1/config/crd/standard
    description: The URL of a folder with the files of Gateway API v1.5.1's standard channel. They are fetched, and checked by their sums, only if a worker has gateway=true and the cluster lacks them.
  gateway-image:
    type: string
    default: docker.io/library/traefik:v3.7
    description: The image of Traefik, for workers with gateway=true.
  gateway-namespaces:
    type: string
    default: ""
    description: The namespaces whose Gateways, routes and Ingresses a worker application's gateway serves, as `application:namespace` words. It can read every Secret in those, and so can root on those workers.
  encrypt-secrets:
    type: boolean
    description: Encrypt Secrets in etcd, old ones too, with keys that a Juju secret holds. `false` decrypts them. Unset, it is on, but gives way to Vault or an `encryption-provider-config` of your own, and after a Python charm waits for `finish-migration`.
  seal-tokens:
    type: boolean
    description: Seal the Secrets of the token store, so that rights to Secrets in kube-system neither read a token nor make one. `false` unseals them, and a Secret that you make then works as a token. Unset, it is on, but after a Python charm waits for `finish-migration`.
  allow-privileged:
    type: string
    default: auto
    description: "Whether pods may run privileged: `true`, `false`, or `auto`, which allows it if the CNI (Calico, Cilium, Kube-OVN) or an NVIDIA runtime needs it."
  api-extra-args:
    type: string
    default: ""
    description: More flags for the API server, as `name=value` or `--name value`; a bare name means true. They win over the charm's own, except that feature gates and admission plugins are added, and one that the charm cannot follow is refused. Double quotes hold spaces together, and nothing is expanded.
  controller-manager-extra-args:
    type: string
    default: ""
    description: More flags for the controller manager, as `name=value` or `--name value`; a bare name means true. They win over the charm's own, except that feature gates and admission plugins are added, and one that the charm cannot follow is refused. Double quotes hold spaces together, and nothing is expanded.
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
  reserved-labels:
    type: string
    default: ""
    description: The labels under kubernetes.io and k8s.io that workers may give their Nodes, though Kubernetes keeps them from kubelets. Each word is `application:key=value`, or `application:key` for any value.
  scheduler-extra-args:
    type: string
    default: ""
    description: More flags for the scheduler, as `name=value` or `--name value`; a bare name means true. They win over the charm's own, except that feature gates and admission plugins are added, and one that the charm cannot follow is refused. Double quotes hold spaces together, and nothing is expanded.
  scheduler-extra-config:
    type: string
    default: "{}"
    description: "A YAML mapping to lay over the scheduler's configuration file, such as `{percentageOfNodesToScore: 50}`. Mappings are merged at every depth, and anything else is replaced."
  service-cidr:
    type: string
    default: "10.152.183.0/24"
    description: The network of Service addresses, or one per IP family with the primary first. Once the cluster is up, a network can only be widened, and a second family added.
  stagger-snap-refreshes:
    type: boolean
    default: true
    description: Give each unit its own 20 minutes of the week in which snapd may apply patch releases, so that no two API servers restart together. If false, the charm does not touch snapd's `refresh.timer`.
  token-grace-period:
    type: string
    default: "1h"
    description: How long the tokens of a unit that has left keep working, unless it is a node that can be shown to be gone. It covers a relation that has ended or is cross-model, and a cloud provider's clean-up. Such as `30m` or `2d`.
