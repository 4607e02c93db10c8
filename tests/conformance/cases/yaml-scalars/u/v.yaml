base: &base {tls: 1, random: 010, local: 0x10}
more: &more {time: 2, dns: 2}
all:
  tls: 7
  <<: *base
  local: !!str 1.10
  http: 1e1
  http: 3.0
