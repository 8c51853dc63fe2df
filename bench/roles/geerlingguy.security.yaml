- hosts: all
  become: true
  roles: [geerlingguy.security]
  vars:
    security_sudoers_passwordless: [vagrant]
