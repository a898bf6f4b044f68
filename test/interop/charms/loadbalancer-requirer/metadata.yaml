name: python-loadbalancer-requirer
summary: Asks for a TCP and a UDP balancer
description: Speaks through LBProvider.
requires:
  lb-provider:
    interface: loadbalancer
