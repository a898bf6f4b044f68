# Generated from bundles/*.yaml by `npm run generate`. Do not edit.

locals {
  bundles = {
    compact = {
      machines = {
        "0" = {
          base        = "ubuntu@24.04"
          constraints = "cores=4 mem=8G root-disk=32G"
        }
        "1" = {
          base        = "ubuntu@24.04"
          constraints = "cores=4 mem=8G root-disk=32G"
        }
      }
      applications = {
        easyrsa = {
          own_charm = "easyrsa"
          base      = "ubuntu@24.04"
          units     = 1
          machines  = ["0"]
        }
        etcd = {
          own_charm = "etcd"
          base      = "ubuntu@24.04"
          units     = 1
          machines  = ["0"]
        }
        kubernetes-control-plane = {
          own_charm = "kubernetes-control-plane"
          base      = "ubuntu@24.04"
          units     = 1
          machines  = ["0"]
          config = {
            channel = "1.34/stable"
          }
        }
        kubeapi-load-balancer = {
          own_charm = "kubeapi-load-balancer"
          base      = "ubuntu@24.04"
          units     = 1
          machines  = ["0"]
          expose    = true
        }
        kubernetes-worker = {
          own_charm = "kubernetes-worker"
          base      = "ubuntu@24.04"
          units     = 1
          machines  = ["1"]
          expose    = true
        }
        network-etcd = {
          own_charm = "etcd"
          base      = "ubuntu@24.04"
          units     = 1
          machines  = ["1"]
        }
        containerd = {
          charm   = "containerd"
          base    = "ubuntu@24.04"
          units   = 0
          channel = "1.34/stable"
        }
        calico = {
          charm   = "calico"
          base    = "ubuntu@24.04"
          units   = 0
          channel = "1.34/stable"
          config = {
            vxlan = "Always"
          }
        }
      }
      integrations = [
        ["kubernetes-control-plane:certificates", "easyrsa:client"],
        ["kubernetes-worker:certificates", "easyrsa:client"],
        ["kubeapi-load-balancer:certificates", "easyrsa:client"],
        ["kubernetes-control-plane:loadbalancer-internal", "kubeapi-load-balancer:lb-consumers"],
        ["kubernetes-control-plane:loadbalancer-external", "kubeapi-load-balancer:lb-consumers"],
        ["kubernetes-control-plane:etcd", "etcd:db"],
        ["kubernetes-control-plane:kube-control", "kubernetes-worker:kube-control"],
        ["kubernetes-control-plane:tokens", "kubernetes-worker:tokens"],
        ["containerd:containerd", "kubernetes-control-plane:container-runtime"],
        ["containerd:containerd", "kubernetes-worker:container-runtime"],
        ["etcd:pod-network", "network-etcd:db"],
        ["calico:etcd", "network-etcd:db"],
        ["calico:cni", "kubernetes-control-plane:cni"],
        ["calico:cni", "kubernetes-worker:cni"],
      ]
    }
    core = {
      machines = {}
      applications = {
        easyrsa = {
          own_charm = "easyrsa"
          base      = "ubuntu@24.04"
          units     = 1
        }
        etcd = {
          own_charm   = "etcd"
          base        = "ubuntu@24.04"
          units       = 1
          constraints = "cores=2 mem=8G root-disk=16G"
        }
        kubernetes-control-plane = {
          own_charm   = "kubernetes-control-plane"
          base        = "ubuntu@24.04"
          units       = 1
          constraints = "cores=2 mem=4G root-disk=16G"
          expose      = true
          config = {
            channel = "1.34/stable"
          }
        }
        kubernetes-worker = {
          own_charm   = "kubernetes-worker"
          base        = "ubuntu@24.04"
          units       = 2
          constraints = "cores=2 mem=4G root-disk=16G"
          expose      = true
        }
        network-etcd = {
          own_charm = "etcd"
          base      = "ubuntu@24.04"
          units     = 1
          beside    = "kubernetes-control-plane"
        }
        containerd = {
          charm   = "containerd"
          base    = "ubuntu@24.04"
          units   = 0
          channel = "1.34/stable"
        }
        calico = {
          charm   = "calico"
          base    = "ubuntu@24.04"
          units   = 0
          channel = "1.34/stable"
          config = {
            vxlan = "Always"
          }
        }
      }
      integrations = [
        ["kubernetes-control-plane:certificates", "easyrsa:client"],
        ["kubernetes-worker:certificates", "easyrsa:client"],
        ["kubernetes-control-plane:etcd", "etcd:db"],
        ["kubernetes-control-plane:kube-control", "kubernetes-worker:kube-control"],
        ["kubernetes-control-plane:tokens", "kubernetes-worker:tokens"],
        ["containerd:containerd", "kubernetes-control-plane:container-runtime"],
        ["containerd:containerd", "kubernetes-worker:container-runtime"],
        ["etcd:pod-network", "network-etcd:db"],
        ["calico:etcd", "network-etcd:db"],
        ["calico:cni", "kubernetes-control-plane:cni"],
        ["calico:cni", "kubernetes-worker:cni"],
      ]
    }
    ha-ipv6 = {
      machines = {}
      applications = {
        easyrsa = {
          own_charm = "easyrsa"
          base      = "ubuntu@24.04"
          units     = 2
          beside    = "etcd"
        }
        etcd = {
          own_charm   = "etcd"
          base        = "ubuntu@24.04"
          units       = 3
          constraints = "cores=2 mem=8G root-disk=16G"
        }
        kubernetes-control-plane = {
          own_charm   = "kubernetes-control-plane"
          base        = "ubuntu@24.04"
          units       = 3
          constraints = "cores=2 mem=4G root-disk=16G"
          config = {
            channel      = "1.34/stable"
            service-cidr = "fd98::/112"
          }
        }
        kubeapi-load-balancer = {
          own_charm = "kubeapi-load-balancer"
          base      = "ubuntu@24.04"
          units     = 2
          expose    = true
        }
        kubernetes-worker = {
          own_charm   = "kubernetes-worker"
          base        = "ubuntu@24.04"
          units       = 3
          constraints = "cores=2 mem=4G root-disk=16G"
          expose      = true
        }
        network-etcd = {
          own_charm = "etcd"
          base      = "ubuntu@24.04"
          units     = 3
          beside    = "kubernetes-control-plane"
        }
        containerd = {
          charm   = "containerd"
          base    = "ubuntu@24.04"
          units   = 0
          channel = "1.34/stable"
        }
        calico = {
          charm   = "calico"
          base    = "ubuntu@24.04"
          units   = 0
          channel = "1.34/stable"
          config = {
            cidr = "fd99::/48"
          }
        }
      }
      integrations = [
        ["kubernetes-control-plane:certificates", "easyrsa:client"],
        ["kubernetes-worker:certificates", "easyrsa:client"],
        ["kubeapi-load-balancer:certificates", "easyrsa:client"],
        ["kubernetes-control-plane:loadbalancer-internal", "kubeapi-load-balancer:lb-consumers"],
        ["kubernetes-control-plane:loadbalancer-external", "kubeapi-load-balancer:lb-consumers"],
        ["kubernetes-control-plane:etcd", "etcd:db"],
        ["kubernetes-control-plane:kube-control", "kubernetes-worker:kube-control"],
        ["kubernetes-control-plane:tokens", "kubernetes-worker:tokens"],
        ["containerd:containerd", "kubernetes-control-plane:container-runtime"],
        ["containerd:containerd", "kubernetes-worker:container-runtime"],
        ["etcd:pod-network", "network-etcd:db"],
        ["calico:etcd", "network-etcd:db"],
        ["calico:cni", "kubernetes-control-plane:cni"],
        ["calico:cni", "kubernetes-worker:cni"],
      ]
    }
    ha = {
      machines = {}
      applications = {
        easyrsa = {
          own_charm = "easyrsa"
          base      = "ubuntu@24.04"
          units     = 2
          beside    = "etcd"
        }
        etcd = {
          own_charm   = "etcd"
          base        = "ubuntu@24.04"
          units       = 3
          constraints = "cores=2 mem=8G root-disk=16G"
        }
        kubernetes-control-plane = {
          own_charm   = "kubernetes-control-plane"
          base        = "ubuntu@24.04"
          units       = 3
          constraints = "cores=2 mem=4G root-disk=16G"
          config = {
            channel = "1.34/stable"
          }
        }
        kubeapi-load-balancer = {
          own_charm = "kubeapi-load-balancer"
          base      = "ubuntu@24.04"
          units     = 2
          expose    = true
        }
        kubernetes-worker = {
          own_charm   = "kubernetes-worker"
          base        = "ubuntu@24.04"
          units       = 3
          constraints = "cores=2 mem=4G root-disk=16G"
          expose      = true
        }
        network-etcd = {
          own_charm = "etcd"
          base      = "ubuntu@24.04"
          units     = 3
          beside    = "kubernetes-control-plane"
        }
        containerd = {
          charm   = "containerd"
          base    = "ubuntu@24.04"
          units   = 0
          channel = "1.34/stable"
        }
        calico = {
          charm   = "calico"
          base    = "ubuntu@24.04"
          units   = 0
          channel = "1.34/stable"
          config = {
            vxlan = "Always"
          }
        }
      }
      integrations = [
        ["kubernetes-control-plane:certificates", "easyrsa:client"],
        ["kubernetes-worker:certificates", "easyrsa:client"],
        ["kubeapi-load-balancer:certificates", "easyrsa:client"],
        ["kubernetes-control-plane:loadbalancer-internal", "kubeapi-load-balancer:lb-consumers"],
        ["kubernetes-control-plane:loadbalancer-external", "kubeapi-load-balancer:lb-consumers"],
        ["kubernetes-control-plane:etcd", "etcd:db"],
        ["kubernetes-control-plane:kube-control", "kubernetes-worker:kube-control"],
        ["kubernetes-control-plane:tokens", "kubernetes-worker:tokens"],
        ["containerd:containerd", "kubernetes-control-plane:container-runtime"],
        ["containerd:containerd", "kubernetes-worker:container-runtime"],
        ["etcd:pod-network", "network-etcd:db"],
        ["calico:etcd", "network-etcd:db"],
        ["calico:cni", "kubernetes-control-plane:cni"],
        ["calico:cni", "kubernetes-worker:cni"],
      ]
    }
  }
}
