feature "vault" {
  default = true
}
feature "tls" {
  default = false
}
generate "a" {
  path      = "a.tf"
  if_exists = "overwrite"
  disable   = !feature.vault.value
  contents  = <<EOF
provider "vault" {}
EOF
}
generate "b" {
  path      = "b.tf"
  if_exists = "overwrite"
  disable   = !feature.tls.value
  contents  = <<EOF
provider "tls" {}
EOF
}
