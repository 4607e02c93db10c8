locals {
 o = read_terragrunt_config("../o/terragrunt.hcl")
}
generate "versions" {
  path      = "versions.tf"
  if_exists = "overwrite"
  contents  = <<EOF
terraform {
  required_providers {
    tls = {
      source  = "hashicorp/tls"
      version = "${local.o.inputs.a}"
    }
    random = {
      source  = "hashicorp/random"
      version = "${local.o.inputs.b}"
    }
    time = {
      source  = "hashicorp/time"
      version = "${try(local.o.locals.v, "9.0.0")}"
    }
  }
}
EOF
}
