locals {
  vault = "~> 4.6"
}
