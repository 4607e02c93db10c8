terraform {
  required_version = ">= 1.9"
  required_providers {
    widget = {
      source  = "acme/widget"
      version = "~> 1.0"
    }
  }
}
