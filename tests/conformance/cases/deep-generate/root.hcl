generate "versions" {
  path      = "versions.tf"
  if_exists = "overwrite"
  contents  = <<EOF
terraform {
  required_providers {
    tls = {
      source  = "hashicorp/tls"
      version = "${"1.0.0"}"
    }
  }
}
EOF
}
generate "b" {
  path      = "b.tf"
  if_exists = "overwrite"
  contents  = <<EOF
provider "time" {}
EOF
}
