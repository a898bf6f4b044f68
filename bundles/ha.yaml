name: kubernetes-ha
description: A cluster that survives the loss of any one machine.
default-base: ubuntu@24.04
applications:
  easyrsa:
    charm: ../dist/easyrsa.charm
    num_units: 2
    to: [etcd] # The only machines that run no pod and face no client.
  etcd:
    charm: ../dist/etcd.charm
    num_units: 3
    constraints: cores=2 mem=8G root-disk=16G
  kubernetes-control-plane:
    charm: ../dist/kubernetes-control-plane.charm
    num_units: 3
    constraints: cores=2 mem=4G root-disk=16G
    options:
      channel: 1.34/stable
  kubeapi-load-balancer:
    charm: ../dist/kubeapi-load-balancer.charm
    num_units: 2
    expose: true
  kubernetes-worker:
    charm: ../dist/kubernetes-worker.charm
    num_units: 3
    constraints: cores=2 mem=4G root-disk=16G
    expose: true # Reaches only ports that a unit opens, such as those of an ingress.
  network-etcd: # Every node has the pod network's pair, so its keys are kept apart from Kubernetes'.
    charm: ../dist/etcd.charm
    num_units: 3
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
