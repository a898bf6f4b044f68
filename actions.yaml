# Generated from the charm's declarations. Do not edit.
doctor:
  description: Check this unit, and show each fault with its cause and the command that mends it. It changes nothing and shows no secret.
  additionalProperties: false
reconcile:
  description: "Do now what every hook does, with nothing taken from earlier ones: put right whatever has drifted."
  additionalProperties: false
drain:
  description: Cordon this unit's Node and evict its pods, as far as their disruption budgets allow. DaemonSets' pods stay. If it fails, the Node stays cordoned.
  params:
    timeout:
      type: string
      default: "5m"
      description: When to give up, such as `90s` or `1h`. The machine runs no hook meanwhile.
    force:
      type: boolean
      default: false
      description: Evict pods that no controller would replace, too.
    delete-emptydir-data:
      type: boolean
      default: false
      description: Evict pods that have emptyDir volumes, too, whose data is then lost.
  additionalProperties: false
uncordon:
  description: Let pods be scheduled on this unit's Node again.
  additionalProperties: false
cis-benchmark:
  description: Check this unit against the CIS Kubernetes Benchmark with kube-bench, or mend what that finds.
  params:
    apply:
      type: string
      default: none
      description: none only reports, and is assumed. dangerous adds the flags that can break workloads, such as AlwaysPullImages, and restarts their daemons. reset takes them away. conservative adds none, since the safe ones are defaults, and lists what is left.
    config:
      type: string
      description: "The https, http or file URL of a zip or tar archive of kube-bench's checks. An ending such as #sha256=SUM is verified, and http needs one. Without it, the release's own are fitted to the snaps."
    release:
      type: string
      description: The URL of an archive that holds kube-bench, in the same form as config. Without it, kube-bench 0.15.6 for this machine. upstream builds the latest release with the go snap.
  additionalProperties: false
apply-manifest:
  description: Apply a manifest as `kubectl apply` does.
  params:
    json:
      type: string
      description: One object, or a List of them, as JSON.
  required:
    - json
  additionalProperties: false
namespace-create:
  description: Create a namespace, labelled with its name. The result lists the namespaces as they were before.
  params:
    name:
      type: string
      description: The namespace's name.
  required:
    - name
  additionalProperties: false
namespace-delete:
  description: Delete a namespace and all that is in it, and wait until it is gone. The result lists the namespaces as they were before.
  params:
    name:
      type: string
      description: The namespace's name.
  required:
    - name
  additionalProperties: false
namespace-list:
  description: List the namespaces.
  additionalProperties: false
upgrade-cluster:
  description: "Upgrade the whole cluster to the channel option: checks, a snapshot of etcd, the control planes in turn, the add-ons, then each worker application in batches. Each node is drained within its pods' disruption budgets, upgraded, seen Ready and uncordoned. It stops at the first that fails, and reverts it. It returns at once, and `juju status` shows the progress. Run it on the leader."
  params:
    dry-run:
      type: boolean
      default: false
      description: Show the plan and what stands in its way, and change nothing.
    pause:
      type: boolean
      default: false
      description: Begin on no further node. Those that have been drained are finished.
    resume:
      type: boolean
      default: false
      description: Go on after a pause, or try again where it has stopped.
    cancel:
      type: boolean
      default: false
      description: End it where it is.
    force:
      type: boolean
      default: false
      description: Begin even though a check fails.
    snapshot:
      type: boolean
      default: true
      description: Whether to have etcd take a snapshot first.
  additionalProperties: false
reboot-nodes:
  description: Reboot the control planes in turn, and then each worker application in batches. Each node is drained within its pods' disruption budgets, rebooted, seen Ready and uncordoned. It stops at the first that does not come back, and spares etcd's quorum. It returns at once, and `juju status` shows the progress. Run it on the leader.
  params:
    dry-run:
      type: boolean
      default: false
      description: Show the plan and what stands in its way, and change nothing.
    pause:
      type: boolean
      default: false
      description: Begin on no further node. Those that have been drained are finished.
    resume:
      type: boolean
      default: false
      description: Go on after a pause, or try again where it has stopped.
    cancel:
      type: boolean
      default: false
      description: End it where it is.
    force:
      type: boolean
      default: false
      description: Begin even though a check fails, and reboot the machines of an etcd with one or two members.
    only-required:
      type: boolean
      default: false
      description: Take only the machines that have /run/reboot-required.
  additionalProperties: false
restart:
  description: Restart this unit's API server, controller manager and scheduler in turn. It waits while the action runs on another unit, and fails at the first daemon that does not come back.
  params:
    force:
      type: boolean
      default: false
      description: Go ahead even if that stops the last API server that is ready, or etcd takes no writes.
  additionalProperties: false
upgrade:
  description: Move this unit's Kubernetes snaps to their resources or to its channel, even to the next minor version. Restarts its daemons, and drains nothing.
  params:
    force:
      type: boolean
      default: false
      description: Go ahead even if that skips a minor version, breaks Kubernetes' rules on version skew, has failed on another unit, or stops the last API server that is ready.
  additionalProperties: false
get-kubeconfig:
  description: Return, as JSON, a kubeconfig with admin rights that names the cluster's public endpoint.
  params:
    lifetime:
      type: string
      description: How long it works, such as `8h`. It then has a user of its own, which user-delete ends sooner. Without it, it has the admin's token.
  additionalProperties: false
user-create:
  description: Give a new user a token, and leave a kubeconfig for it in /home/ubuntu. It grants no rights by itself.
  params:
    name:
      type: string
      description: The user's name.
    groups:
      type: string
      description: The user's groups, separated by commas.
    lifetime:
      type: string
      description: How long the token works, such as `8h` or `90d`. Without it, until the user is deleted.
  required:
    - name
  additionalProperties: false
user-delete:
  description: Revoke every token of a user, and delete its kubeconfig from this unit.
  params:
    name:
      type: string
      description: The user's name.
  required:
    - name
  additionalProperties: false
user-list:
  description: List every user that has a token, the cluster's own included, and any Secret whose token is refused.
  additionalProperties: false
finish-migration:
  description: Close the way back to the Python charm. It deletes the signing key from peer data and leader settings, which leaves it in a Juju secret alone. Run it on the leader.
  additionalProperties: false
get-recovery-key:
  description: Return the key that, with a backup of etcd, brings the cluster back on new machines. Keep it outside the cluster and Juju. Run it on the leader.
  params:
    replace:
      type: boolean
      default: false
      description: Make a new key first. Backups that were taken before still need the key of their time.
  additionalProperties: false
pre-upgrade-check:
  description: Report version skew, etcd's health, nodes that are not Ready and deprecated APIs in use. `ready` is true if none stands in the way of the next minor version.
  additionalProperties: false
rotate-encryption-key:
  description: Add a key for `encrypt-secrets`. Once every API server has it, all Secrets are encrypted with it; the leader's status shows the progress. The API servers then drop the old keys, which the Juju secret keeps for restoring snapshots. Run it on the leader.
  additionalProperties: false
rotate-signing-key:
  description: Replace the key that signs service-account tokens. The old one goes on verifying until no pod can hold a token of it; the leader's status shows the progress. Run it on the leader.
  params:
    revoke:
      type: boolean
      default: false
      description: "For a key that has leaked: refuse every token of earlier keys as soon as the new one signs."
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
      description: Replace the admin token too, and the key that seals the token store. Every kubeconfig from `get-kubeconfig` then has to be fetched again.
  additionalProperties: false
