locals {
 c = read_terragrunt_config("${get_parent_terragrunt_dir()}/cfg/x.hcl")
}
generate "versions" {
  path      = "versions.tf"
  if_exists = "overwrite"
  contents  = <<EOF
terraform {
  required_providers {
    tls = {
      source  = "hashicorp/tls"
      version = "${local.c.locals.a}"
    }
    random = {
      source  = "hashicorp/random"
      version = "${local.c.locals.b}"
    }
    time = {
      source  = "hashicorp/time"
      version = "${local.c.locals.c}"
    }
  }
}
EOF
}
