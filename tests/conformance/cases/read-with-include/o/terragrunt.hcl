include "root" {
  path = find_in_parent_folders("root.hcl")
}
inputs = { b = "2.6.0" }
