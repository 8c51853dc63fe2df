- hosts: all
  become: true
  roles: [geerlingguy.nginx]
  vars:
    nginx_vhosts: [{listen: "8080", server_name: example.com www.example.com, root: /var/www/html}]
    nginx_upstreams: [{name: app, strategy: ip_hash, servers: ["127.0.0.1:9000"]}]
