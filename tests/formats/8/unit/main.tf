module "package" {
  source = "oci://files.example/org/net//modules/a?tag=1.0"
}
module "helper" {
  source = "git::codecommit::eu-west-1://net//net-*/x?ref=v1"
}
