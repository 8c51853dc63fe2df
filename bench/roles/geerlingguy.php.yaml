- hosts: all
  become: true
  roles: [geerlingguy.php]
  vars:
    php_enable_webserver: false
