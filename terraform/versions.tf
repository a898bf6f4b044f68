terraform {
  required_version = ">= 1.9"

  required_providers {
    juju = {
      source  = "juju/juju"
      version = "~> 1.5, >= 1.5.6"
    }
  }
}
