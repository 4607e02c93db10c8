locals {
 a = length(path_relative_to_include())
 b = length(basename(get_parent_terragrunt_dir()))
 c = length(get_path_to_repo_root())
}
