include "root" {
  path = find_in_parent_folders("root.hcl")
  merge_strategy = "deep"
}
generate "versions" {
  path      = "other.tf"
  if_exists = "overwrite"
  contents  = <<EOF
provider "null" {}
EOF
}
