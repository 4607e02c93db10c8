terraform {
  source = "../modules/m"
}
generate "versions" {
  path      = "${get_terragrunt_dir()}/p.tf"
  if_exists = "overwrite"
  contents  = <<EOF
provider "tls" {}
EOF
}
