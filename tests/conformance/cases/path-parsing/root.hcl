locals {
  parsed   = regex("^(?P<env>[^/]+)/(?P<region>[^/]+)/", path_relative_to_include())
  parts    = split("/", get_path_from_repo_root())
  versions = { prod = "4.0.6", dev = "~> 4.1" }
  minor    = format("%d.%01d", 3, length(local.parts) + 2)
}
generate "versions" {
  path      = "versions.tf"
  if_exists = "overwrite"
  contents  = <<EOF
terraform {
  required_providers {
    tls = {
      source  = "hashicorp/tls"
      version = "${local.versions[local.parsed.env]}"
    }
    random = {
      source  = "hashicorp/random"
      version = "~> ${local.minor}"
    }
  }
}
EOF
}
