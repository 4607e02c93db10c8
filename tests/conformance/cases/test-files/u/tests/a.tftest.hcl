mock_provider "tls" {}
run "setup" {
  module {
    source = "./tests/setup"
  }
}
