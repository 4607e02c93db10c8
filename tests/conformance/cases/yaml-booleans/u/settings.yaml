vault: yes
tls: no
local: off
random: "no"
