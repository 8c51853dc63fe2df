- hosts: all
  become: true
  roles: [devsec.os_hardening]
