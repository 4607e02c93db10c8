terraform {
  required_providers {
    vault = {
      source  = "hashicorp/vault"
      version = ">= 1"
    }
    tls = {
      source  = "hashicorp/tls"
      version = ">= 3"
    }
  }
}
module "pw" {
  source = "../pw"
}
