# The TCP ports that are open beside SSH.
firewall_ports: []
