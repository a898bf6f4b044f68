resource "juju_machine" "this" {
  for_each = local.machines

  model_uuid  = var.model_uuid
  name        = each.key
  base        = each.value.base
  constraints = each.value.constraints

  lifecycle {
    # Units then leave a machine before it is destroyed.
    create_before_destroy = true
    # New constraints are for new machines. The provider would replace every machine at once, and etcd's data with them.
    ignore_changes = [constraints]
  }
}

resource "juju_application" "this" {
  for_each = local.applications

  model_uuid         = var.model_uuid
  name               = each.key
  config             = { for option, value in each.value.config : option => value if value != null }
  constraints        = each.value.constraints
  storage_directives = each.value.storage_directives

  # One unit on each. A subordinate has neither machines nor units.
  machines = contains(local.subordinates, each.key) ? null : [
    for machine in local.placement[each.key] : juju_machine.this[machine].machine_id
  ]

  charm {
    name     = each.value.charm
    channel  = each.value.channel
    revision = each.value.revision
    base     = each.value.base
  }

  dynamic "expose" {
    for_each = each.value.expose ? [true] : []
    content {}
  }

  lifecycle {
    # The provider would replace the application.
    ignore_changes = [constraints]

    precondition {
      condition     = each.value.charm != null
      error_message = "Say in charms where ${try(local.bundle.applications[each.key].own_charm, each.key)} is published."
    }

    precondition {
      condition     = var.allow_canonical_names || !anytrue([for name in keys(local.endpoints) : name == each.value.charm])
      error_message = "The charm named for ${each.key} is, on Charmhub, Canonical's Python charm. Give the name that you published this project's under, or set allow_canonical_names."
    }

    precondition {
      condition     = alltrue([for machine in try(local.placement[each.key], []) : local.machines[machine].base == each.value.base])
      error_message = "${each.key} shares a machine that has another base. Set base for the whole cluster, or for each application there."
    }

    precondition {
      condition     = local.given[each.key].constraints == null || length(try(local.own_machines[each.key], [])) > 0
      error_message = "${each.key} has no machine of its own to constrain. Constrain the application that it is beside, or set machine_constraints."
    }
  }
}

# Juju drops the integrations of an application that is replaced, though its name stays. Its id is then unknown in the plan.
resource "terraform_data" "ends" {
  for_each = local.integrations

  triggers_replace = [for end in each.value : juju_application.this[end.application].id]
}

resource "juju_integration" "this" {
  for_each = local.integrations

  model_uuid = var.model_uuid

  dynamic "application" {
    for_each = each.value
    content {
      name     = juju_application.this[application.value.application].name
      endpoint = application.value.endpoint
    }
  }

  lifecycle {
    replace_triggered_by = [terraform_data.ends[each.key]]
  }
}
