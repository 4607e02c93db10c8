locals {
 n = "1.2.0"
}
