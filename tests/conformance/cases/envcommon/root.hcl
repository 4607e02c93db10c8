locals {
  account = read_terragrunt_config(find_in_parent_folders("account.hcl"))
  extra   = read_terragrunt_config(find_in_parent_folders("extra.hcl", "none.hcl"), { locals = {} })
  all     = merge(local.account.locals, local.extra.locals)
}
generate "versions" {
  path      = "versions_override.tf"
  if_exists = "overwrite"
  contents  = <<EOF
terraform {
  required_providers {
    vault = {
      source  = "hashicorp/vault"
      version = "${local.all.vault}"
    }
  }
}
EOF
}
inputs = local.all
