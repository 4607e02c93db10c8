locals {
  pins = tomap({ tls = "4.0.6" })
  raw = <<-A
    ${"~>"} 3.6
  A
}
generate "v" {
  path      = "v.tf"
  if_exists = "overwrite"
  contents  = <<-EOT
    terraform {
      required_providers {
        random = "${trimspace(local.raw)}"
        %{~ if length(local.pins) > 0 ~}
        tls = { version = "${lookup(local.pins, "tls", "1.0.0")}" }
        %{~ else ~}
        null = {}
        %{~ endif ~}
      }
    }
    locals {
      a = "$${path.module}/%%{ if true }x%%{ endif }"
      b = <<-B
        provider "vault" {}
      B
    }
  EOT
}
