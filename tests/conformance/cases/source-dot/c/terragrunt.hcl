terraform {
  source = "file://${get_repo_root()}/modules/x"
}
