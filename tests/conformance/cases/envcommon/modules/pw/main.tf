resource "random_password" "a" {
  length = 4
}
