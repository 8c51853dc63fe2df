- hosts: all
  become: true
  roles: [geerlingguy.apache]
  vars:
    apache_vhosts: [{servername: example.test, documentroot: /var/www/html}]
