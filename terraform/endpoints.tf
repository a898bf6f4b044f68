# Generated from the charms' declarations by `npm run generate`. Do not edit.

locals {
  endpoints = {
    easyrsa = {
      requires = {}
      provides = {
        client = "client"
      }
    }
    etcd = {
      provides = {
        db                   = "db"
        proxy                = "proxy"
        prometheus           = "prometheus"
        grafana              = "grafana"
        nrpe_external_master = "nrpe-external-master"
      }
      requires = {
        certificates   = "certificates"
        pod_network    = "pod-network"
        s3_credentials = "s3-credentials"
      }
    }
    kubeapi-load-balancer = {
      provides = {
        cos_agent    = "cos-agent"
        lb_consumers = "lb-consumers"
      }
      requires = {
        ha           = "ha"
        apiserver    = "apiserver"
        certificates = "certificates"
      }
    }
    kubernetes-control-plane = {
      provides = {
        cni               = "cni"
        container_runtime = "container-runtime"
        cos_agent         = "cos-agent"
        kube_control      = "kube-control"
        tokens            = "tokens"
      }
      requires = {
        certificates            = "certificates"
        aws                     = "aws"
        gcp                     = "gcp"
        azure                   = "azure"
        ha                      = "ha"
        vault_kv                = "vault-kv"
        dns_provider            = "dns-provider"
        etcd                    = "etcd"
        external_cloud_provider = "external-cloud-provider"
        loadbalancer_external   = "loadbalancer-external"
        loadbalancer_internal   = "loadbalancer-internal"
        ceph_client             = "ceph-client"
        keystone_credentials    = "keystone-credentials"
        openstack               = "openstack"
      }
    }
    kubernetes-worker = {
      provides = {
        cni               = "cni"
        container_runtime = "container-runtime"
        cos_agent         = "cos-agent"
        ingress_proxy     = "ingress-proxy"
      }
      requires = {
        certificates = "certificates"
        aws          = "aws"
        gcp          = "gcp"
        azure        = "azure"
        kube_control = "kube-control"
        tokens       = "tokens"
      }
    }
  }
}
