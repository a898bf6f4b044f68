name: python-loadbalancer-provider
summary: Forwards each requested port to one backend
description: Speaks through LBConsumers.
provides:
  lb-consumers:
    interface: loadbalancer
