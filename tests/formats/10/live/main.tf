terraform {
  required_providers {
    widget = {
      source  = "acme/widget"
      version = "1.2.0"
    }
  }
}
module "m" {
  source = "acme/net/any"
}
