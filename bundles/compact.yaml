name: kubernetes-compact
description: A cluster on two machines, with a balancer and room to grow. It survives no failure.
default-base: ubuntu@24.04
machines:
  "0":
    constraints: cores=4 mem=8G root-disk=32G
  "1":
    constraints: cores=4 mem=8G root-disk=32G
applications:
  easyrsa:
    charm: ../dist/easyrsa.charm
    num_units: 1
    to: ["0"]
  etcd:
    charm: ../dist/etcd.charm
    num_units: 1
    to: ["0"]
  kubernetes-control-plane:
    charm: ../dist/kubernetes-control-plane.charm
    num_units: 1
    to: ["0"]
    options:
      channel: 1.34/stable
  kubeapi-load-balancer:
    charm: ../dist/kubeapi-load-balancer.charm
    num_units: 1
    to: ["0"]
    expose: true
  kubernetes-worker:
    charm: ../dist/kubernetes-worker.charm
    num_units: 1
    to: ["1"]
    expose: true # Reaches only ports that a unit opens, such as those of the gateway.
  network-etcd: # A machine has room for one etcd, and every node has this one's pair in any case.
    charm: ../dist/etcd.charm
    num_units: 1
    to: ["1"]
  containerd:
    charm: containerd
    channel: 1.34/stable
  calico:
    charm: calico
    channel: 1.34/stable
    options:
      vxlan: Always
relations:
  - [kubernetes-control-plane:certificates, easyrsa:client]
  - [kubernetes-worker:certificates, easyrsa:client]
  - [kubeapi-load-balancer:certificates, easyrsa:client]
  - [kubernetes-control-plane:loadbalancer-internal, kubeapi-load-balancer:lb-consumers]
  - [kubernetes-control-plane:loadbalancer-external, kubeapi-load-balancer:lb-consumers]
  - [kubernetes-control-plane:etcd, etcd:db]
  - [kubernetes-control-plane:kube-control, kubernetes-worker:kube-control]
  - [kubernetes-control-plane:tokens, kubernetes-worker:tokens]
  - [containerd:containerd, kubernetes-control-plane:container-runtime]
  - [containerd:containerd, kubernetes-worker:container-runtime]
  - [etcd:pod-network, network-etcd:db]
  - [calico:etcd, network-etcd:db]
  - [calico:cni, kubernetes-control-plane:cni]
  - [calico:cni, kubernetes-worker:cni]
