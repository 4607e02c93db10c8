include "root" {
  path = find_in_parent_folders("root.hcl")
  merge_strategy = "no_merge"
  expose = true
}
generate = { v = merge(include.root.generate.versions, { path = "x.tf" }) }
