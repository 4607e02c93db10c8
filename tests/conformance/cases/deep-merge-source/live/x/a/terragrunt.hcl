include "root" {
  path = find_in_parent_folders("root.hcl")
}
terraform {
  extra_arguments "r" {
    commands = get_terraform_commands_that_need_vars()
  }
}
