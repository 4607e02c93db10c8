module "m" {
  source = "files.example/acme/net/any"
}
terraform {
  cloud {
    hostname = "files.example"
    organization = "acme"
    workspaces {
      name = "prod"
    }
  }
}
