name: python-kube-control-provider
summary: Hands out the credentials in its config
description: Speaks through KubeControlProvides, as the Python control plane does.
provides:
  kube-control:
    interface: kube-control
