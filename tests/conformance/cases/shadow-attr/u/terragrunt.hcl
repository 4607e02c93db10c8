include "root" {
  path = find_in_parent_folders("root.hcl")
}
generate = { w = { path = "w.tf", if_exists = "overwrite", contents = "provider \"time\" {}" } }
