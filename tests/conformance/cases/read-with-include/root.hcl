locals {
 v = "1.0.0"
}
inputs = { a = "1.5.0", b = "1.6.0" }
