generate "versions" {
  path      = "versions.tf"
  if_exists = "overwrite"
  contents  = <<EOF
terraform {
  required_providers {
%{ for name, version in yamldecode(file("v.yaml")).all }
    ${name} = "${version}"
%{ endfor }
  }
}
EOF
}
