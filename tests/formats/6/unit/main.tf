module "tag" {
  source = "git::https://git.example/org/net.git//vpc?ref=v1"
}

module "branch" {
  source = "git::https://git.example/org/net.git//dns?ref=main"
}

module "registry" {
  source = "acme/net/any"
}
