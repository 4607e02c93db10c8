locals {
 w = "2.1.0"
}
