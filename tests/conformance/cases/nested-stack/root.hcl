generate "versions" {
  path      = "v_override.tf"
  if_exists = "overwrite"
  contents  = <<EOF
terraform {
  required_providers {
    tls = {
      source  = "hashicorp/tls"
      version = "${try(values.tls, "4.0.6")}"
    }
  }
}
EOF
}
