locals {
  names = setsubtract(setunion(["tls"], toset(["random", "null"])), ["null"])
  both  = setintersection(local.names, ["tls", "vault"])
  major = floor(abs(-4.5)) + parseint("0", 10) * ceil(0.2) + sum([0, 0])
}
generate "versions" {
  path      = "versions.tf"
  if_exists = "overwrite"
  contents  = <<EOF
terraform {
  required_providers {
%{ for name in local.names ~}
    ${name} = { source = "hashicorp/${name}", version = "${contains(local.both, name) ? ">= ${local.major}" : ">= 1"}" }
%{ endfor ~}
  }
}
EOF
}
