# The chosen bundle, with the caller's changes.
locals {
  bundle       = local.bundles[var.bundle]
  subordinates = [for name, declared in local.bundle.applications : name if declared.units == 0]

  unset = {
    for key in ["charm", "channel", "revision", "base", "config", "constraints", "units", "expose", "storage_directives"] :
    key => null
  }
  given = merge({ for name in keys(local.bundle.applications) : name => local.unset }, var.applications)

  published = merge({ for charm in keys(local.endpoints) : charm => { name = null, channel = null, revision = null } }, var.charms)
  sources = {
    for name, declared in local.bundle.applications : name => can(declared.own_charm) ? local.published[declared.own_charm] : {
      name     = declared.charm
      channel  = try(declared.channel, null)
      revision = try(declared.revision, null)
    }
  }

  # Field by field, and no try() or lookup() of what the caller gives. Otherwise one value that is known only after
  # apply, such as a revision, would make the charm's name and base unknown too, and the provider would replace the application.
  applications = {
    for name, given in local.given : name => {
      charm   = given.charm != null ? given.charm : local.sources[name].name
      channel = given.channel != null ? given.channel : local.sources[name].channel
      # A revision is of one charm and channel, so another does not inherit it.
      revision = given.revision != null || given.charm != null || given.channel != null ? given.revision : local.sources[name].revision

      base               = coalesce(given.base, var.base, local.bundle.applications[name].base)
      config             = merge(try(local.bundle.applications[name].config, {}), given.config)
      constraints        = given.constraints != null ? given.constraints : try(local.bundle.applications[name].constraints, null)
      expose             = coalesce(given.expose, try(local.bundle.applications[name].expose, false))
      storage_directives = given.storage_directives
    }
  }

  integrations = {
    for ends in local.bundle.integrations : join(" ", ends) => [
      for end in ends : { application = split(":", end)[0], endpoint = split(":", end)[1] }
    ]
  }
}

# Which machine each unit is on. One that the bundle lists goes by its number, and any other by its first unit: etcd/0.
locals {
  units = {
    for name, declared in local.bundle.applications :
    name => range(coalesce(local.given[name].units, declared.units)) if declared.units > 0
  }

  placed_alone = {
    for name, units in local.units :
    name => [for unit in units : try(local.bundle.applications[name].machines[unit], "${name}/${unit}")]
  }

  # As in Juju, a unit with no other left to sit beside gets a machine of its own.
  placement = {
    for name, machines in local.placed_alone :
    name => [for unit, own in machines : try(local.placed_alone[local.bundle.applications[name].beside][unit], own)]
  }

  own_machines = {
    for name, machines in local.placement : name => [for machine in machines : machine if startswith(machine, "${name}/")]
  }

  machines = merge(
    {
      for number, declared in local.bundle.machines : number => {
        base        = coalesce(var.base, declared.base)
        constraints = try(var.machine_constraints[number], declared.constraints, null)
      } if contains(flatten(values(local.placement)), number)
    },
    [
      for name, machines in local.own_machines : {
        for machine in machines : machine => {
          base        = local.applications[name].base
          constraints = local.applications[name].constraints
        }
      }
    ]...
  )
}
