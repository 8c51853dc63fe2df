- hosts: all
  become: true
  roles: [geerlingguy.memcached]
