locals {
 n = "2.2.0"
}
