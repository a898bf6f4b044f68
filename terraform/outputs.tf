locals {
  endpoints_by_application = {
    for name, declared in local.bundle.applications : name => local.endpoints[declared.own_charm] if can(declared.own_charm)
  }
}

output "app_names" {
  description = "The name of each application. What refers to one is created after it."
  value       = { for name, application in juju_application.this : name => application.name }
}

output "provides" {
  description = "The endpoints that each application of this project's charms provides, as in provides.etcd.db."
  value       = { for name, endpoints in local.endpoints_by_application : name => endpoints.provides }
}

output "requires" {
  description = "The endpoints that each application of this project's charms requires, as in requires.etcd.s3_credentials."
  value       = { for name, endpoints in local.endpoints_by_application : name => endpoints.requires }
}

output "machines" {
  description = "Juju's ids of the machines of each application but the subordinates."
  value = {
    for name, machines in local.placement : name => [for machine in machines : juju_machine.this[machine].machine_id]
  }
}
