generate "versions" {
  path      = "versions.tf"
  if_exists = "overwrite"
  contents  = <<EOF
terraform {
  required_providers {
    time = {
      source  = "hashicorp/time"
      version = "${7 / 2}"
    }
    null = {
      source  = "hashicorp/null"
      version = "${tonumber("1.50")}"
    }
    local = {
      source  = "hashicorp/local"
      version = "${replace("v1.2.3", "/^v(\\d+)\\.(\\d+).*/", "$1.$2")}"
    }
    http = {
      source  = "hashicorp/http"
      version = "${replace("1x2", "/(\\d)x(?P<b>\\d)/", "$${b}.$${1}")}"
    }
    dns = {
      source  = "hashicorp/dns"
      version = "${jsondecode("{\"a\": 1.20}").a}"
    }
  }
}
EOF
}
