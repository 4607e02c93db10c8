terraform {
  required_providers {
    tls = {
      source  = "hashicorp/tls"
      version = ">= 1"
    }
  }
}
provider "random" {}
