terraform {
  source = "../modules/b"
}
inputs = { v = 2 }
