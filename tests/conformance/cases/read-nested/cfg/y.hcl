locals {
 w = "1.1.0"
}
