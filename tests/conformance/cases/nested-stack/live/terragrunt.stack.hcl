locals {
  name = "eu"
}
stack "site" {
  source = "${get_repo_root()}/catalog/stacks/site"
  path = local.name
  values = {
    kind = "db"
  }
}
