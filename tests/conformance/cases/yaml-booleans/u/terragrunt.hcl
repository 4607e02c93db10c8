locals {
  on = yamldecode(file("settings.yaml"))
}
generate "versions" {
  path      = "versions.tf"
  if_exists = "overwrite"
  contents  = <<EOF
%{ for name, wanted in local.on }%{ if wanted == true || wanted == "no" }
provider "${name}" {}
%{ endif }%{ endfor }
EOF
}
