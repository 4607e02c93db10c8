generate "versions" {
  path      = "versions.tf"
  if_exists = "overwrite"
  contents  = <<EOF
terraform {
  required_providers {
    tls = {
      source  = "hashicorp/tls"
      version = "${length(abspath("x")) - length(get_repo_root())}"
    }
    time = {
      source  = "hashicorp/time"
      version = "${length(get_path_to_repo_root())}.${length(get_path_from_repo_root())}"
    }
    null = {
      source  = "hashicorp/null"
      version = "${fileexists("mark") ? 1 : 2}.${length(fileset(".", "*.hcl"))}"
    }
    dns = {
      source  = "hashicorp/dns"
      version = "${length(try(find_in_parent_folders("u"), "")) > 0 ? 1 : 2}.${length(basename(find_in_parent_folders("mark2", "none")))}"
    }
    http = {
      source  = "hashicorp/http"
      version = "${jsondecode(read_tfvars_file("a.tfvars")).v}"
    }
  }
}
EOF
}
