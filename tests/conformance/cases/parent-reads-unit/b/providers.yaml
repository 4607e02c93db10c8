providers:
  tls: 4.10
  random: "3.5.1"
  local: 2
