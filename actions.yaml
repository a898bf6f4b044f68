# Generated from the charm's declarations. Do not edit.
get-kubeconfig:
  description: Return, as JSON, a kubeconfig with admin rights that names the cluster's public endpoint.
  additionalProperties: false
upgrade:
  description: Move this unit's Kubernetes snaps to the channel option, even across minor versions. Restarts its daemons.
  additionalProperties: false
