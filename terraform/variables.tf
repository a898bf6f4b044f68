variable "model_uuid" {
  description = "The UUID of the model to deploy to."
  type        = string
  nullable    = false
}

variable "bundle" {
  description = "The cluster to deploy: the name of a file in bundles/, without .yaml."
  type        = string
  nullable    = false

  validation {
    condition     = contains(keys(local.bundles), var.bundle)
    error_message = "The bundles are ${join(", ", keys(local.bundles))}."
  }
}

variable "charms" {
  description = "Where each of this project's charms is published, by its name in dist/. The provider deploys no local file."
  type = map(object({
    name     = string
    channel  = string
    revision = optional(number)
  }))
  nullable = false

  validation {
    condition     = alltrue([for charm in keys(var.charms) : contains(keys(local.endpoints), charm)])
    error_message = "This project's charms are ${join(", ", keys(local.endpoints))}. Set any other under applications."
  }
}

variable "allow_canonical_names" {
  description = "Accept a charm name that on Charmhub is Canonical's Python charm: for a store of your own, or to mix the two."
  type        = bool
  default     = false
  nullable    = false
}

variable "base" {
  description = "The base of every application and machine, such as ubuntu@22.04. By default, the bundle's."
  type        = string
  default     = null
}

variable "applications" {
  description = "What to change in the bundle, by application. config is merged with the bundle's, and null unsets an option."
  type = map(object({
    charm              = optional(string)
    channel            = optional(string)
    revision           = optional(number)
    base               = optional(string)
    config             = optional(map(string), {})
    constraints        = optional(string)
    units              = optional(number)
    expose             = optional(bool)
    storage_directives = optional(map(string))
  }))
  default  = {}
  nullable = false

  validation {
    condition     = alltrue([for name in keys(var.applications) : contains(keys(local.bundle.applications), name)])
    error_message = "The bundle's applications are ${join(", ", keys(local.bundle.applications))}."
  }

  validation {
    condition     = alltrue([for given in var.applications : can(regex("^[1-9][0-9]*$", coalesce(given.units, 1)))])
    error_message = "units must be a whole number, 1 or more."
  }

  validation {
    condition = alltrue([
      for name, given in var.applications : given.units == null && given.constraints == null
      if contains(local.subordinates, name)
    ])
    error_message = "A subordinate (${join(", ", local.subordinates)}) takes neither units nor constraints."
  }
}

variable "machine_constraints" {
  description = "Constraints for the machines that the bundle lists, by their number there."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for number in keys(var.machine_constraints) : contains(keys(local.bundle.machines), number)])
    error_message = "The bundle lists these machines: ${coalesce(join(", ", keys(local.bundle.machines)), "none")}."
  }
}
