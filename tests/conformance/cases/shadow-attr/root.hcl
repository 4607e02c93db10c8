generate = { v = { path = "v.tf", if_exists = "overwrite", contents = "provider \"tls\" {}" } }
