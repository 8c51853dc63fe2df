- hosts: all
  become: true
  roles: [geerlingguy.firewall]
  vars:
    firewall_allowed_tcp_ports: ["22", "443"]
