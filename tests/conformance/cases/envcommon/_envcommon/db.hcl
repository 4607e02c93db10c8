locals {
  base = "${dirname(find_in_parent_folders("root.hcl"))}/modules"
}
