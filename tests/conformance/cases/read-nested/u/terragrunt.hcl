locals {
 c = read_terragrunt_config("../cfg/a/x.hcl")
}
generate "versions" {
  path      = "versions.tf"
  if_exists = "overwrite"
  contents  = <<EOF
terraform {
  required_providers {
    tls = {
      source  = "hashicorp/tls"
      version = "${local.c.locals.v}"
    }
    random = {
      source  = "hashicorp/random"
      version = "${local.c.locals.w}"
    }
    local = {
      source  = "hashicorp/local"
      version = "${local.c.locals.n}"
    }
    time = {
      source  = "hashicorp/time"
      version = "${local.c.inputs.i}"
    }
  }
}
EOF
}
