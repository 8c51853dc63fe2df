- hosts: all
  become: true
  roles: [geerlingguy.postgresql]
  vars:
    postgresql_locales: [en_US.UTF-8]
