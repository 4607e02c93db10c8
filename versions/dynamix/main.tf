terraform {
  required_providers {
    dynamix = {
      # CONFIRM: this address is inferred from the vendor's decort provider.
      source  = "basis/dynamix/dynamix"
      version = "1.3.0"
    }
  }
}

# Its arguments are left out, as `init` does not look at them.
resource "dynamix_k8s_cp" "example" {}
