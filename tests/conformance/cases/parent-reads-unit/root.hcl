locals {
  file     = "${get_terragrunt_dir()}/providers.yaml"
  own      = fileexists(local.file) ? yamldecode(file(local.file)) : {}
  defaults = { random = "~> 3.6" }
  all      = merge(local.defaults, try(local.own.providers, {}))
}
generate "v" {
  path = "v.tf"
  if_exists = "overwrite_terragrunt"
  contents = templatefile("${get_parent_terragrunt_dir()}/v.tftpl", { all = local.all })
}
