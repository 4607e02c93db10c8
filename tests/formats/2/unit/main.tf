terraform {
  required_providers {
    widget = {
      source  = "acme/widget"
      version = "1.2.0"
    }
  }
}

module "tag" {
  source = "git::https://git.example/org/net.git?ref=v1"
}

module "branch" {
  source = "git@git.example:org/dns.git"
}

module "registry" {
  source = "acme/net/any"
}

module "archive" {
  source = "https://files.example/net.zip//net"
}

module "page" {
  source = "https://files.example/page"
}
