locals {
  rows  = csvdecode(file("v.csv"))
  major = strrev("3")
  pair  = ["~> ${local.major}", format("%02d", 6)]
  extra = chunklist(["1", "2", "3"], 2)[1][0]
}
generate "versions" {
  path      = "versions.tf"
  if_exists = "overwrite"
  contents  = <<EOF
terraform {
  required_providers {
    tls = {
      source  = "hashicorp/tls"
      version = "${local.rows[0].version}"
    }
    random = {
      source  = "hashicorp/random"
      version = "${join(".", local.pair)}"
    }
    local = {
      source  = "hashicorp/local"
      version = "${format("%[2]s.%[1]d", 0, local.extra)}"
    }
  }
}
EOF
}
