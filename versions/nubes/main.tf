# Every module that has nubes_* resources needs this block. Without it, terraform looks for
# hashicorp/nubes, which does not exist.
terraform {
  required_providers {
    nubes = {
      # CONFIRM: the production address is unknown. A signed test build is at repinoid/nubes.
      source = "providers.example/nubes/nubes"
    }
  }
}

# Its arguments are left out, as `init` does not look at them.
resource "nubes_vc_vdc" "example" {}
