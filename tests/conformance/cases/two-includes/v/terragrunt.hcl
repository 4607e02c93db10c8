include "b" {
 path = "../b.hcl"
}
include "a" {
 path = "../a.hcl"
}
