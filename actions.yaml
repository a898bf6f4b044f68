# Generated from the charm's declarations. Do not edit.
get-kubeconfig:
  description: Return, as JSON, a kubeconfig with admin rights that names the cluster's public endpoint.
  additionalProperties: false
rotate-tokens:
  description: Replace the tokens of one unit, or of every unit and daemon. An old token is revoked once its holder runs on the new one. Run it on the leader.
  params:
    unit:
      type: string
      description: Only this unit's tokens, such as kubernetes-worker/3.
    admin:
      type: boolean
      default: false
      description: Replace the admin token too. Every kubeconfig from `get-kubeconfig` then has to be fetched again.
  additionalProperties: false
upgrade:
  description: Move this unit's Kubernetes snaps to the channel option, even across minor versions. Restarts its daemons.
  additionalProperties: false
