provider "tls" {}
