name: python-kube-control-requirer
summary: Asks for a node's credentials
description: Speaks through KubeControlRequirer, as the Python worker does.
requires:
  kube-control:
    interface: kube-control
