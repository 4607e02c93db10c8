provider "time" {}
