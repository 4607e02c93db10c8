terraform {
  required_providers {
    gadget = {
      source  = "acme/gadget"
      version = "1.0.0"
    }
    widget = {
      source  = "acme/widget"
      version = "1.2.0"
    }
  }
}
