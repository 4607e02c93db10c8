terraform {
  required_providers {
    mws = {
      source = "mws-cloud/mws"
    }
    random = {
      source  = "hashicorp/random"
      version = "~> 3.6"
    }
  }
}

# CONFIRM: the resource type of a managed Kubernetes node group. Its arguments are left out, as
# `init` does not look at them.
resource "mws_mk8s_node_group" "example" {}

resource "random_id" "suffix" {
  byte_length = 4
}
