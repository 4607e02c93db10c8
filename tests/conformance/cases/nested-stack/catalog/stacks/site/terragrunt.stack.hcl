unit "app" {
  source = "${get_repo_root()}/catalog/units/app"
  path = "app"
  values = {
    kind = values.kind
    tls = "4.1.0"
  }
}
