locals {
 v = trimspace(file("v.txt"))
 w = read_terragrunt_config(find_in_parent_folders("y.hcl")).locals.w
 n = read_terragrunt_config("z.hcl").locals.n
}
inputs = { i = length(split("/", path_relative_to_include())) }
