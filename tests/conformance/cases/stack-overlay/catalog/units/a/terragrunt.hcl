generate "versions" {
  path      = "versions.tf"
  if_exists = "overwrite"
  contents  = <<EOF
terraform {
  required_providers {
    tls = {
      source  = "hashicorp/tls"
      version = "${values.v}"
    }
    time = {
      source  = "hashicorp/time"
      version = "${try(values.w, "9.0.0")}"
    }
    null = {
      source  = "hashicorp/null"
      version = "${length(basename(get_terragrunt_dir()))}"
    }
  }
}
EOF
}
