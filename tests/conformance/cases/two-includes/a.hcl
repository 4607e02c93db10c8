terraform {
  source = "../modules/a"
}
inputs = { v = 1 }
