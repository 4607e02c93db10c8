locals {
  vault = "4.8.0"
}
