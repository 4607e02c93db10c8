unit "a" {
 source = "../catalog/units/a"
 path = "x/a"
 no_dot_terragrunt_stack = true
 values = { v = "1.0.0" }
}
unit "b" {
 source = "../catalog//units/a"
 path = "b"
}
