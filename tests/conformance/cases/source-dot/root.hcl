terraform {
  source = "${get_parent_terragrunt_dir()}//${path_relative_to_include()}"
}
