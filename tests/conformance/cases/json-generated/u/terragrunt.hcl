locals {
  wanted  = [{ name = "tls", term = ">= 4.0" }, { name = "tls", term = "< 5" }, { name = "null", term = "3.2.1" }]
  grouped = { for entry in local.wanted : entry.name => entry.term... }
  names   = local.wanted[*].name
}
generate "v" {
  path = "v.tf.json"
  disable_signature = true
  if_exists = "overwrite"
  contents = jsonencode({ terraform = { required_providers = { for name in distinct(local.names) : name => { source = "hashicorp/${name}", version = join(", ", local.grouped[name]) } } } })
}
