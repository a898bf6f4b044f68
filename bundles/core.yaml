name: kubernetes-core
description: The smallest cluster. It has one of everything but workers, so it survives no failure.
default-base: ubuntu@24.04
applications:
  easyrsa:
    charm: ../dist/easyrsa.charm
    num_units: 1
  etcd:
    charm: ../dist/etcd.charm
    num_units: 1
    constraints: cores=2 mem=8G root-disk=16G
  kubernetes-control-plane:
    charm: ../dist/kubernetes-control-plane.charm
    num_units: 1
    constraints: cores=2 mem=4G root-disk=16G
    expose: true
    options:
      channel: 1.34/stable
  kubernetes-worker:
    charm: ../dist/kubernetes-worker.charm
    num_units: 2
    constraints: cores=2 mem=4G root-disk=16G
    expose: true # Reaches only ports that a unit opens, such as those of an ingress.
  network-etcd: # Every node has the pod network's pair, so its keys are kept apart from Kubernetes'.
    charm: ../dist/etcd.charm
    num_units: 1
    to: [kubernetes-control-plane]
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
  - [kubernetes-control-plane:etcd, etcd:db]
  - [kubernetes-control-plane:kube-control, kubernetes-worker:kube-control]
  - [kubernetes-control-plane:tokens, kubernetes-worker:tokens]
  - [containerd:containerd, kubernetes-control-plane:container-runtime]
  - [containerd:containerd, kubernetes-worker:container-runtime]
  - [etcd:pod-network, network-etcd:db]
  - [calico:etcd, network-etcd:db]
  - [calico:cni, kubernetes-control-plane:cni]
  - [calico:cni, kubernetes-worker:cni]
