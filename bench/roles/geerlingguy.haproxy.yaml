- hosts: all
  become: true
  roles: [geerlingguy.haproxy]
  vars:
    haproxy_backend_servers: [{name: app, address: "127.0.0.1:9000"}]
