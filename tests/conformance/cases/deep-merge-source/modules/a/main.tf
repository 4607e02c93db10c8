data "http" "a" {
  url = "x"
}
check "c" {
  data "dns_a_record_set" "b" {
    host = "x"
  }
  assert {
    condition = data.dns_a_record_set.b.host != ""
    error_message = "x"
  }
}
