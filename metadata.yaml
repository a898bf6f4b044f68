# Generated from the charm's declarations. Do not edit.
name: kubernetes-control-plane
summary: The control plane of a Kubernetes cluster
description: Runs kube-apiserver, kube-controller-manager and kube-scheduler on a node of their own, and gives workers their credentials.
assumes:
  - juju >= 3.6
provides:
  cni:
    interface: kubernetes-cni
    scope: container
  container-runtime:
    interface: container-runtime
    scope: container
  kube-control:
    interface: kube-control
  tokens:
    interface: tokens
requires:
  certificates:
    interface: tls-certificates
    limit: 1
  ha:
    interface: hacluster
  etcd:
    interface: etcd
    limit: 1
  loadbalancer-external:
    interface: loadbalancer
    limit: 1
  loadbalancer-internal:
    interface: loadbalancer
    limit: 1
peers:
  peer:
    interface: kubernetes-control-plane-peer
  coordinator:
    interface: coordinator
resources:
  cni-plugins:
    type: file
    filename: cni-plugins.tar.gz
    description: The reference CNI plugins, for /opt/cni/bin. Without it they come from the containernetworking-plugins package.
